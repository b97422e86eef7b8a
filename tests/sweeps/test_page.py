import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from jaxpump.models import Block, Network
from jaxpump.report.sweep import cells, score_chart
from jaxpump.sweeps.results import SweepResult, rank_settings

NAME = "<i>$x^$</i>"


@pytest.fixture(scope="module")
def tables():
    runs = pd.DataFrame(
        {
            "target": NAME,
            "setting": [0, 0, 1, 1, 2, 2],
            "pump": np.repeat([NAME, "b", "c"], 2),
            "seed": [0, 1] * 3,
            "status": ["ok", "ok", "ok", "diverged", "dropped", "dropped"],
            "budget": np.repeat([1, 1, 0.25], 2),
            "score": [0.8, 0.6, 0.9, np.nan, 0.2, 0.4],
            "oracle_accuracy": [0.5, 0.6, 1, np.nan, 0, 0],
            "simulated": True,
        }
    )
    return SweepResult(runs, rank_settings(runs, ["pump"]), "validation", "")


def test_the_text_marks_the_oracle_and_simulated_data(tables):
    lines = [" ".join(line.split()) for line in repr(tables).splitlines()]
    assert lines[0].startswith("SIMULATED")
    assert lines[1] == "Runs 3 ok, 2 dropped, 1 diverged"
    assert lines[-4:] == [
        "rank pump score spread length failed accuracy (oracle)",
        f"1 {NAME} 0.700 0.141 full 0 of 2 55.0%",
        "2 b 0.900 - full 1 of 2 100.0%",
        "3 c 0.300 0.141 1/4 0 of 2 0.0%",
    ]


@pytest.mark.parametrize("page", [SweepResult.report, SweepResult._repr_html_])
def test_names_stay_text(tables, page):
    html = page(tables)
    assert "<i>" not in html
    assert "&lt;i&gt;$x^$&lt;/i&gt;" in html
    assert "SIMULATED" in html


def test_the_plot_shows_every_run_and_the_means(tables):
    figure = tables.plot()
    pyplot.close(figure)
    drawn = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    assert drawn == {
        "Run": [[0.8, 0], [0.6, 0], [0.9, 1]],
        "Dropped early": [[0.2, 2], [0.4, 2]],
        "Failed, no score": [[0.2 - (0.9 - 0.2) / 10, 1]],
        "Mean": [[0.7, 0], [0.9, 1]],
    }
    assert figure.axes[0].get_title() == f"{NAME} (simulated)"


def test_networks_that_differ_only_in_the_middle_are_told_apart(tables):
    networks = [Network((Block(8, 9), Block(16, k), Block(32, 3))) for k in (3, 5, 7)]
    runs = tables.runs.rename(columns={"pump": "network"})
    runs["network"] = np.repeat(cells(networks), 2)
    swept = SweepResult(runs, rank_settings(runs, ["network"]), "validation", "")
    for shown in (repr(swept), swept._repr_html_(), swept.report()):
        for number, network in enumerate(networks, 1):
            assert shown.count(f"network #{number}") >= 2 and repr(network) in shown


def test_code_without_a_name_of_its_own_is_numbered():
    first, second = (lambda: 1), (lambda: 2)
    assert cells([first, second, first, None]) == ["<lambda>", "<lambda> 2", "<lambda>", "none"]


def test_a_large_search_is_thinned_on_a_log_axis():
    rates = np.geomspace(1e-4, 1, 10_000)
    runs = pd.DataFrame({"rate": rates, "score": rates, "status": "ok", "budget": 1})
    chart = score_chart(runs, "rate")
    assert chart.x_ticks == [(-4, "0.0001"), (-3, "0.001"), (-2, "0.01"), (-1, "0.1"), (0, "1")]
    [line] = chart.lines
    assert 400 <= len(line.x) <= 420 and (line.x.max(), line.y.max()) == (0, 1)
