"""Peak memory of MK-MMD and LMMD, with their gradients, between 7,000 and 93,000 samples."""

import resource
import time

import jax
import numpy as np

from jaxpump import losses

if __name__ == "__main__":
    rng, sizes = np.random.default_rng(0), (7_000, 93_000)
    features = [rng.standard_normal((size, 64), np.float32) for size in sizes]
    probs = [rng.dirichlet(np.ones(4), size).astype(np.float32) for size in sizes]
    for loss, arrays in ((losses.lmmd, features + probs), (losses.mk_mmd, features)):
        start = time.process_time()
        value, _ = jax.block_until_ready(jax.jit(jax.value_and_grad(loss, (0, 1)))(*arrays))
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts in kB.
        print(f"{loss.__name__} {value:.2e}: {seconds:.0f} CPU s, peak so far {peak:.0f} MB")
