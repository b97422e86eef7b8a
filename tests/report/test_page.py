import re
from html import escape

import matplotlib

from jaxpump.report.page import fit_card, fit_page


def sections(page):
    return re.findall(r'<section id="(.*?)"', page)


def test_an_array_fit_has_no_files_but_shows_its_gradients(fitted):
    page = fit_page(fitted)
    assert sections(page) == [
        *("diagnosis", "signals", "weights", "losses", "features", "scores", "settings")
    ]
    assert "no files to list" in page
    assert "Classification gradient" in page
    assert "SIMULATED" not in page + fit_card(fitted)


def test_a_fit_without_a_target_says_so(invent):
    page = fit_page(invent(classes=2, files=0))
    assert "This fit had no target" in page
    assert "these scores show the sources only" in page


def test_simulated_results_and_soft_labels_are_marked(invent):
    model = invent(classes=2, labelled=False, simulated=True, soft_labels=[[0.8, 0.2], [0.3, 0.7]])
    page = fit_page(model)
    assert "<title>SIMULATED" in page
    assert "SIMULATED" in fit_card(model)
    assert "Known label" not in page
    soft = page.partition('id="soft-labels"')[2].partition("</section>")[0]
    assert re.findall(r">([\d.]+)</td>", soft) == ["0.80", "0.20", "0.30", "0.70"]


def test_the_card_escapes_names_and_counts_diagnoses(invent):
    model = invent()
    card = fit_card(model)
    assert escape(model.classes[0]) in card
    assert "<script" not in card
    assert "(2 of 6 recordings uncertain)" in card


def test_the_page_ignores_and_keeps_matplotlibs_settings(fitted):
    plain = fit_page(fitted)
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert fit_page(fitted) == plain
        assert matplotlib.rcParams["lines.linewidth"] == 9
    assert "http" not in plain.replace("http-equiv", "")
