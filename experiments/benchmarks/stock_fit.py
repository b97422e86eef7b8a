"""`jaxpump fit --view order` on SpectraQuest as a stock PyTorch script: `DATA OUT`.

It has the same network, loss, batch size and steps. It leaves out the view's blur, the speed
estimate, the class model, calibration and novelty, so it does less than jaxpump does.
"""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import io, signal
from torch import nn
from torch_losses import torch_lmmd

RATE, FRAME, STEPS, BATCH = 51200, 4 * 720, 600, 16
SOURCES, TARGET = (900, 1200), 600


def order_spectra(x: np.ndarray, rpm: int, hop: int) -> torch.Tensor:
    high_passed = signal.sosfilt(signal.butter(4, 0.04, "high", output="sos"), x)
    envelope = signal.resample_poly(np.abs(signal.hilbert(high_passed)), 12 * rpm, RATE)
    frames = np.lib.stride_tricks.sliding_window_view(envelope, FRAME)[::hop]
    frames = (frames / frames.mean(axis=1, keepdims=True) - 1) * np.hanning(FRAME)
    return torch.tensor(np.log1p(np.abs(np.fft.rfft(frames)[:, None, :256]) / 10)).float()


def domain(files: list[Path], rpm: int, share: float) -> list[torch.Tensor]:
    """Training windows and labels, then held-out ones."""
    parts: tuple[list, list] = [], []
    for file in files:
        [x] = (value.ravel() for key, value in io.loadmat(file).items() if key[0] != "_")
        for part, piece in zip(parts, np.split(x, [int(share * len(x))]), strict=True):
            part.append(order_spectra(piece, rpm, FRAME // 4))
    labels = [torch.cat([torch.full((len(x),), i) for i, x in enumerate(p)]) for p in parts]
    return [torch.cat(parts[0]), labels[0], torch.cat(parts[1]), labels[1]]


def main(data: Path, out: Path) -> None:
    sources = [domain(sorted(data.glob(f"*_{rpm}.mat")), rpm, 0.8) for rpm in SOURCES]
    target, _, test, truth = domain(sorted(data.glob(f"*_{TARGET}.mat")), TARGET, 0.6)
    classes = int(truth.max()) + 1
    extractor = nn.Sequential(
        *(nn.Conv1d(1, 8, 9, padding=4), nn.ReLU(), nn.MaxPool1d(4)),
        *(nn.Conv1d(8, 16, 5, padding=2), nn.ReLU(), nn.MaxPool1d(2)),
        *(nn.Flatten(), nn.Linear(512, 64), nn.ReLU()),
    )
    heads = nn.ModuleList(nn.Linear(64, classes) for _ in sources)
    model = nn.ModuleList([extractor, heads])
    optimizer, history = torch.optim.Adam(model.parameters(), 2e-3, weight_decay=5e-4), []
    for step in range(STEPS):
        windows = [*(x for x, *_ in sources), target]
        rows = [torch.randint(len(x), (BATCH,)) for x in windows]
        batch = torch.cat([x[picked] for x, picked in zip(windows, rows, strict=True)])
        *features, aimed = extractor(batch).split(BATCH)
        loss = torch.zeros(())
        for head, own, source, picked in zip(heads, features, sources, rows, strict=False):
            labels, guesses = source[1][picked], head(aimed).softmax(1).detach()
            distance = torch_lmmd(own, aimed, torch.eye(classes)[labels], guesses)
            loss += nn.functional.cross_entropy(head(own), labels)
            loss += math.tanh(5 * step / STEPS) * distance
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    with torch.no_grad():
        features = extractor(test)
        predicted = sum(head(features).softmax(1) for head in heads).argmax(1)
    torch.save(model.state_dict(), out / "model.pt")
    figure = Figure()
    spectra, losses, feature_map = figure.subplots(3)
    spectra.plot(test[:: len(test) // classes, 0].T)
    losses.plot(history)
    feature_map.scatter(*torch.pca_lowrank(features, 2)[0].T, c=predicted)
    figure.savefig(out / "report.svg")
    print(f"accuracy {(predicted == truth).float().mean():.1%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
