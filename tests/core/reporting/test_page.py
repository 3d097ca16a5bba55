"""The page, driven in headless Chromium."""

import os
import shutil

import numpy as np
import pytest

import relate


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail("CI must test the page, but there is no chromium on PATH")
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. Afterwards, there must have been no console message, error or request."""
    page, file, trouble = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))

    def open_report(report):
        report.save(file)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def column(page, position):
    return page.locator(f".pair-table tbody td:nth-child({position})").all_text_contents()


def test_sorting_searching_and_picking_with_awkward_names(show, awkward_names, normal_table, make_graph):
    names = awkward_names
    X = normal_table(names)

    def model(x):
        return 3 * x[names[0]] * x[names[1]] + 2 * x[names[2]] * x[names[4]] + x[names[3]] * x[names[5]]

    graph = make_graph(names, {(names[0], names[1]): (0.3, 0.01, 0), (names[3], names[6]): (0.5, 0.01, 0)})
    title = "<i>{{ 7 * 7 }}</i>"
    page = show(
        relate.report(model, X, model(X), graph=graph, methods=["shap", "graph"], rows=[5, 9], title=title)
    )

    assert (
        page.locator("h1").text_content() == title and page.locator("h1 i, td b b, script ~ i").count() == 0
    )
    assert f"combines {names[0]} with {names[1]}" in page.locator(".findings").text_content()
    for figure in ("dependence", "interaction", "rows"):
        assert set(names) <= set(page.locator(f"[data-figure={figure}] svg text").all_text_contents())
    assert f"{names[0]} · {names[1]}" in page.locator("#scatter svg text").all_text_contents()
    assert {names[0], names[2]} <= set(page.locator("#effects svg text").all_text_contents())

    page.locator("th button", has_text="nats per row").click()
    assert column(page, 1)[:2] == [names[3], names[0]]
    page.locator("th button", has_text="nats per row").click()
    assert column(page, 1)[:2] == [names[0], names[3]]  # pairs with no figure stay last

    page.get_by_role("searchbox").fill("年龄")
    assert len(column(page, 1)) == 6
    page.get_by_role("searchbox").fill("年龄 =1+1")
    assert (column(page, 1), column(page, 3)) == (["=1+1"], ["interacting"])
    page.get_by_role("searchbox").fill("")
    page.locator("[data-verdict=dependent]").click()
    assert column(page, 2) == ["__proto__"]

    page.select_option("#pick-row", label="Row 9")
    cells = page.locator(".cells tr", has_text="年龄").locator("td").all_text_contents()
    assert float(cells[1]) == pytest.approx(X.loc[9, "年龄"], rel=1e-4)


def test_a_hundred_columns_are_legible_in_under_five_megabytes(show, normal_table, tmp_path):
    names = [f"a_rather_long_column_name_{j}" for j in range(100)]
    kept = np.triu(np.random.default_rng(0).random((2, 100, 100)) < 0.02, 1)
    kept |= kept.mT
    effects = {"dependence": np.where(kept, 0.1, np.nan)}
    graph = relate.Graph(names, kept, kept, labels=["<b>", "$y$"], _effects=effects)
    X = normal_table(names)
    page = show(
        relate.report(
            lambda x: np.tanh(x.iloc[:, :5].to_numpy().sum(1)),
            X,
            graph=graph,
            methods=["graph", "shap", "ablation"],
        )
    )
    assert (tmp_path / "report.html").stat().st_size < 5e6
    assert page.locator("#pairs .status").text_content() == "Showing 15 of 4,950 pairs"
    assert page.locator("#classes h3").all_text_contents() == ["<b>", "$y$"]
    sizes = page.locator("[data-figure=dependence] text").evaluate_all(
        "texts => texts.map(text => 12 * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"
    )
    assert len(sizes) == 100 and min(sizes) >= 10


def test_a_report_with_nothing_measured_still_opens_on_a_phone(show, normal_table):
    page = show(relate.report(lambda x: x.a, normal_table("ab", 3), methods=[]))
    page.set_viewport_size({"width": 380, "height": 700})
    assert column(page, 3) == ["untested"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_graph_without_figures_is_drawn_by_its_kept_edges(show, normal_table, make_graph):
    graph = make_graph(list("abc"), {("a", "b"): (np.nan,) * 3})
    page = show(relate.report(lambda x: x.a * x.c, normal_table("abc"), graph=graph, methods=["shap"]))
    assert column(page, 3) == ["interacting", "dependent", "neither"]
    assert column(page, 4) == ["no edge", "edge kept", "no edge"]
    assert "edge kept" in page.locator("#scatter svg text").all_text_contents()
    assert "nats" not in page.locator("#scatter").text_content()
