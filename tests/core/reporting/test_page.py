"""The page, driven in headless Chromium."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import relate
from relate.reporting.wording import formats

TITLE = "<i>{{ 7 * 7 }}</i>"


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
    page, file, trouble = browser.new_page(has_touch=True), tmp_path / "report.html", []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on(
        "request",
        lambda request: request.url.startswith((file.as_uri(), "blob:")) or trouble.append(request.url),
    )

    def open_report(report):
        report.save(file)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def column(page, key):
    where = ".pair" if key == "pair" else f"td[data-key={key}]"
    return page.locator(f".pair-table tbody {where}").all_text_contents()


def figures(page, where):
    texts = page.locator(where).all_text_contents()
    return [float(text.replace("−", "-").replace(",", "")) for text in texts]


def download(page, section):
    with page.expect_download() as started:
        page.locator(f"{section} .download").first.click()
    return pd.read_csv(started.value.path())


@pytest.fixture(scope="module")
def awkward(awkward_names, normal_table, make_graph):
    """A report on columns with hostile names, and its table."""
    names = awkward_names
    X = normal_table(names, 100)

    def model(x):
        return 3 * x[names[0]] * x[names[1]] + 2 * x[names[2]] * x[names[4]] + x[names[3]] * x[names[5]]

    graph = make_graph(names, {(names[0], names[1]): (0.3, 0.01, 0), (names[3], names[6]): (0.5, 0.01, 0)})
    y = model(X).rename("<u>y</u>")
    return relate.report(model, X, y, graph=graph, methods=["shap", "graph"], rows=[5, 9], title=TITLE), X


def test_sorting_filtering_and_picking_with_awkward_names(show, awkward, awkward_names):
    names, page, X = awkward_names, show(awkward[0]), awkward[1]
    assert page.locator("h1").text_content() == TITLE
    assert page.locator("h1 i, td b b, .name > b, p u, script ~ i").count() == 0
    assert f"{names[0]} and {names[1]} act together" in page.locator(".findings").text_content()
    for figure in ("dependence", "interaction", "rows"):
        assert set(names) <= set(page.locator(f"[data-figure={figure}] svg text").all_text_contents())
    assert f"{names[0]} · {names[1]}" in page.locator("#scatter svg text").all_text_contents()
    assert {names[0], names[2]} <= set(page.locator("#effects .chart text").all_text_contents())
    assert set(page.locator(".drivers .column").all_text_contents()) == set(names)

    strongest, weakest = f"{names[3]} · {names[6]}", f"{names[0]} · {names[1]}"
    page.locator("th button", has_text="nats per row").click()
    assert column(page, "pair")[:2] == [strongest, weakest]
    page.locator("th button", has_text="nats per row").click()
    assert column(page, "pair")[:2] == [weakest, strongest]  # pairs with no figure stay last
    page.locator("[data-verdict=dependent]").click()
    assert column(page, "pair") == [strongest]

    page.select_option("#pick-row", label="Row 9")
    value = page.locator(".waterfall tr", has_text="年龄").locator(".value").text_content()
    assert float(value.removeprefix(" = ")) == pytest.approx(X.loc[9, "年龄"], rel=1e-4)
    named = page.locator("[data-figure=departures] .link").nth(2)
    named.click()
    total = figures(page, ".waterfall .total .figure")[1]
    assert total == pytest.approx(awkward[0].row(int(named.text_content())).sum(), abs=0.01)


def test_the_graph_stands_beside_a_rows_edges_and_the_first_screen_leads_there(show, planted_edges):
    page = show(planted_edges)
    page.locator(".answer h2 a", has_text="Global against local").click()
    assert page.url.endswith("#global-local")
    assert page.locator("#pick-local-row option:checked").text_content().startswith("Row 7 ")
    rings = page.locator("#global-local .rings figure")
    where = "names => names.map(name => [name.textContent, name.getAttribute('transform')])"
    places = [ring.locator(".node text").evaluate_all(where) for ring in rings.all()]
    assert len(places) == 3 and len(places[0]) == 6 and places[0] == places[1] == places[2]
    assert rings.nth(1).locator("li").all_text_contents() == ["more: e · f (29.0, usually 1.70)"]
    assert "deletion test: not supported" in rings.nth(2).text_content()

    page.select_option("#pick-local-row", index=page.locator("#pick-local-row option").count() - 1)
    assert "No edge is unusual" in rings.nth(1).text_content()
    page.select_option("#pick-method", index=1)
    bars = page.locator("#rows .ranking li, #methods .card:has-text('even') li")
    assert set(
        bars.evaluate_all("all => all.map(bar => parseFloat(bar.style.getPropertyValue('--share')))")
    ) == {0}
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_search_finds_a_pair_however_it_is_typed(show, awkward):
    page = show(awkward[0])
    box = page.get_by_role("searchbox")
    box.fill("年龄")
    assert len(column(page, "pair")) == 6
    for between in (" ", " · ", " / ", ", ", "×", ":", " x ", " and ", "-"):
        for ends in (("年龄", "=1+1"), ("=1+1", "年龄")):
            box.fill(between.join(ends))
            assert (column(page, "pair"), column(page, "verdict")) == (["=1+1 · 年龄"], ["interacting"])
    box.fill("PROTO / 年")
    assert column(page, "pair") == ["年龄 · __proto__"]
    box.fill("_a, <b>a</b>")  # each of these is also a part of other names
    assert column(page, "pair") == ["<b>a</b> · _a"]


def test_the_tables_download_as_they_are_in_python(show, awkward, tmp_path):
    report, page = awkward[0], show(awkward[0])
    report.save(tmp_path / "pairs.csv")
    pairs = download(page, "#pairs")
    pd.testing.assert_frame_equal(pairs, pd.read_csv(tmp_path / "pairs.csv"), check_dtype=False)
    assert "'=1+1" in set(pairs["source"]) and "=1+1" not in set(pairs["source"])
    np.testing.assert_allclose(pairs["interaction"], report.pairs["interaction"], rtol=1e-6)
    np.testing.assert_allclose(
        download(page, "#drivers")["importance"], report.columns["importance"], rtol=1e-6
    )
    assert download(page, "#rows")["contribution"].sum() == pytest.approx(report.row(5).sum())


@pytest.mark.parametrize("how", ["tap", "key"])
def test_a_selection_holds_across_the_figures(how, show, awkward):
    page = show(awkward[0])
    node = page.locator("[data-figure=dependence] .node[aria-label=_a] circle").last
    if how == "tap":
        node.tap()
    else:
        node.locator("..").press("Enter")
    page.mouse.move(0, 0)
    assert page.locator("#selection .partner .column").all_text_contents() == ["</script><i>", "__proto__"]
    assert page.locator(".drivers tbody tr:not(.dim) .column").all_text_contents() == ["_a"]
    assert page.locator(".waterfall .chosen .column").all_text_contents() == ["_a"]
    assert page.locator("#drivers figure.chosen h4").all_text_contents() == ["_a"]
    assert page.locator("[data-figure=dependence] g.chosen").count() == 1
    assert len(column(page, "pair")) == 6 and all("_a" in pair.split(" · ") for pair in column(page, "pair"))

    page.locator("#selection .to-plot").click()
    assert page.locator("figure:focus h4 .column").all_text_contents() == ["_a", "</script><i>"]
    if how == "tap":
        page.locator("#selection .close").tap()
    else:
        page.keyboard.press("Escape")
    assert page.locator("#selection").is_hidden() and page.locator(".dim").count() == 0


def test_print_leaves_nothing_out_on_request_and_a_phone_keeps_the_names(show, awkward):
    page = show(awkward[0])
    page.check("#print-everything")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(column(page, "pair")) == 21
    assert page.locator(".waterfall").count() == page.locator("#pick-row option").count()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(column(page, "pair")) == 15 and page.locator(".waterfall").count() == 1

    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert (
        page.locator("#pairs .scroll").evaluate("table => (table.scrollLeft = 300, table.scrollLeft)") > 100
    )
    assert page.locator(".pair-table .pair").first.bounding_box()["x"] > 0


def test_a_hundred_columns_add_up_and_are_legible_in_under_five_megabytes(show, normal_table, tmp_path):
    names = [f"a_rather_long_column_name_{j}" for j in range(100)]
    kept = np.triu(np.random.default_rng(0).random((2, 100, 100)) < 0.02, 1)
    kept |= kept.mT
    effects = {"dependence": np.where(kept, 0.1, np.nan)}
    graph = relate.Graph(names, kept, kept, labels=["<b>", "$y$"], _effects=effects)
    X = normal_table(names)

    def model(x):
        return np.tanh(x.iloc[:, :5].to_numpy().sum(1)) + x.to_numpy() @ np.linspace(0, 0.1, 100)

    page = show(relate.report(model, X, graph=graph, methods=["graph", "shap", "ablation"]))
    for count in (11, 100):
        start, *steps, end = figures(page, ".waterfall .figure")
        assert len(steps) == count and start + sum(steps) == pytest.approx(end)
        assert end == pytest.approx(model(X).max(), abs=0.01)
        page.locator("#rows .controls button").first.click()
    assert (tmp_path / "report.html").stat().st_size < 5e6
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8
    assert page.locator("#pairs .status").text_content() == "Showing 15 of 4,950 pairs"
    assert page.locator("#classes h3").all_text_contents() == ["<b>", "$y$"]
    assert page.locator("[data-figure=dependence] text").count() < 40
    slider = page.locator("[data-figure=dependence] input")
    slider.fill(slider.get_attribute("max"))
    sizes = page.locator("[data-figure=dependence] text").evaluate_all(
        "texts => texts.map(text => 12 * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"
    )
    assert len(sizes) == kept.any((0, 1)).sum() > 90 and min(sizes) >= 10


def test_a_report_with_nothing_measured_still_opens_on_a_phone(show, normal_table):
    page = show(relate.report(lambda x: x.a, normal_table("ab", 3), methods=[]))
    page.set_viewport_size({"width": 380, "height": 700})
    assert column(page, "verdict") == ["untested"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_graph_without_figures_is_drawn_by_its_kept_edges(show, normal_table, make_graph):
    graph = make_graph(list("abc"), {("a", "b"): (np.nan,) * 3})
    page = show(relate.report(lambda x: x.a * x.c, normal_table("abc"), graph=graph, methods=["shap"]))
    assert column(page, "verdict") == ["interacting", "dependent", "neither"]
    assert column(page, "dependence") == ["no edge", "edge kept", "no edge"]
    assert "edge kept" in page.locator("#scatter svg text").all_text_contents()
    assert "nats" not in page.locator("#scatter").text_content()


def test_a_report_with_no_model_shows_the_datas_structure(show, normal_table):
    X = normal_table("abc", 200).assign(twice=lambda x: 2 * x.a)
    page = show(relate.report(None, X, graph=relate.learn_graph(X, "screen", random_state=0)))
    assert page.locator(".group .column").all_text_contents() == ["a", "twice"]
    assert (column(page, "pair")[0], column(page, "correlation")[0]) == ("a · twice", "1.00")
    page.locator(".group .column").first.click()
    assert page.locator("#selection .partner .column").all_text_contents() == ["twice"]
    assert page.locator("#drivers, #rows, .verdict").count() == 0
    page.locator(".pair-table .to-plot").click()
    assert page.locator("#pick-counts:focus option:checked").text_content() == "a · twice"
    assert page.locator(".counts tbody td").count() == 16


def directions(page):
    names, ways = (page.locator(f".drivers tbody {cell}").all_text_contents() for cell in (".column", "b"))
    return dict(zip(names, ways, strict=True))


def test_the_class_switch_changes_drivers_curves_pairs_and_rows_and_outlasts_back(show, three_classes):
    report, page = three_classes[0], show(three_classes[0])
    page.select_option("#pick-row", index=2)
    label = page.locator("#pick-row option:checked").text_content().split()[1]
    page.locator("nav a", has_text="Drivers").click()
    for name, way in {"red": "↗", "green": "↘"}.items():
        own = report.for_class(name)
        page.locator("#pick-class").focus()
        page.select_option("#pick-class", label=name)
        assert directions(page)["a"] == way and page.evaluate("document.activeElement.id") == "pick-class"
        assert f"class '{name}'" in page.locator("#drivers h2").text_content()
        assert "predicted class" not in page.locator("#drivers, #facts").first.text_content()
        assert "the predicted class" not in page.locator("[data-figure=columnCurves]").text_content()
        assert column(page, "interaction")[0].startswith(formats.percent(own.pairs["interaction"][0]))
        assert figures(page, ".waterfall .total .figure")[1] == pytest.approx(own.row(label).sum(), abs=0.01)
        np.testing.assert_allclose(download(page, "#drivers")["importance"], own.columns["importance"], 1e-6)

    page.get_by_role("searchbox").fill("a b")
    page.goto("about:blank")
    page.go_back()
    assert page.locator("#pick-class option:checked").text_content() == "green"
    assert page.locator("#pick-row option:checked").text_content().split()[1] == label
    assert figures(page, ".waterfall .total .figure")[1] == pytest.approx(own.row(label).sum(), abs=0.01)
    assert page.get_by_role("searchbox").input_value() == "" and len(column(page, "pair")) == 6
    page.select_option("#pick-class", index=0)
    assert set(directions(page).values()) == {"≡"} and page.locator("option b").count() == 0


def test_each_headline_leads_to_its_finding_and_a_row_is_found_by_its_label(show, three_classes):
    report, _, X = three_classes
    page = show(report)
    assert page.locator(".answers").bounding_box()["height"] < 560
    for link in page.locator(".answer p a").all():
        assert page.locator(link.get_attribute("href") + " strong").text_content() == link.text_content()
    page.locator("#effects .finding .to-plot").first.click()
    assert page.locator("figure:focus h4 .column").all_text_contents() == ["b", "c"]

    page.fill("#find-row", X.a.idxmax().upper())
    assert "Actual green" in page.locator(".prediction").text_content()
    page.fill("#find-row", "no such row")
    assert "report.plot" in page.locator("#find-row + .note").text_content()


def test_a_phone_shows_every_link_and_a_tap_shows_values(show, three_classes):
    page = show(three_classes[0])
    page.set_viewport_size({"width": 380, "height": 700})
    assert (
        max(page.locator("nav a").evaluate_all("all => all.map(a => a.getBoundingClientRect().right)")) < 380
    )
    dot = page.locator("#effects .chart circle").first
    dot.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = dot.bounding_box()
    page.touchscreen.tap(box["x"] - 6, box["y"])  # beside it
    assert page.locator("#tooltip").is_visible() and "logit" in page.locator("#tooltip").text_content()
    page.locator("#effects h3").last.tap()
    assert page.locator("#tooltip").is_hidden()


def test_the_keyboard_keeps_its_place_through_a_selection(show, awkward):
    page = show(awkward[0])
    focused = "document.activeElement.closest('[data-figure]')?.dataset.figure"
    for figure in ("dependence", "rows", "table", "ranking", "effects", "counts"):
        page.locator(f"[data-figure={figure}] [role=button]").first.press("Enter")
        assert page.evaluate(focused) == figure and page.locator("#selection").is_visible()
        page.locator("#selection .close").press("Enter")
        assert page.evaluate(focused) == figure and page.evaluate("document.activeElement.role") == "button"
    page.get_by_text("Show more").press("Enter")
    assert page.evaluate(focused) == "table"


def test_an_exact_name_wins_the_download_follows_and_untested_is_not_none(show, normal_table):
    X = normal_table(["pH", "sulphates", "alcohol"], 20)
    page = show(relate.report(lambda x: x.pH, X, methods=[]))
    for typed, expected in {"pH": 2, "ph": 2, "ph alc": 1, "p": 3}.items():
        page.get_by_role("searchbox").fill(typed)
        assert len(column(page, "pair")) == len(download(page, "#pairs")) == expected
    page.locator(".pair-table .column").first.click()
    assert page.locator("#selection p", has_text="Acts with").text_content() == "Acts withnot tested"


def test_a_contrast_gives_sizes_directions_curves_and_files(show, three_classes):
    report, model, X = three_classes
    found = relate.contrast({"<b>red": report.for_class("red"), "green": report.for_class("green")})
    page = show(found)
    lines = [line.locator("th, td").all_text_contents() for line in page.locator("#sides tbody tr").all()]
    red = (model.predict(X) == "red").sum() - 1  # one row is labelled wrongly
    assert lines[0] == ["Rows", "120", "120"] and lines[1][1] == formats.percent(red / 120)
    assert ["Accuracy", "99%", "99%"] in lines
    ways = page.locator("#importance tbody tr").first.locator("small.name").all_text_contents()
    assert ways == ["Higher values raise it", "Higher values lower it"]
    paths = page.locator("#overlaid figure").first.locator("path.edge")
    rises = "all => all.map(path => path.getPointAtLength(0).y > path.getPointAtLength(1e4).y)"
    assert paths.evaluate_all(rises) == [True, False]
    np.testing.assert_allclose(download(page, "#importance").iloc[:, 1:3], found.columns.iloc[:, 1:3], 1e-6)
    assert list(download(page, "#interaction")) == list(found.pairs) and page.locator("th b").count() == 0


def test_the_page_writes_numbers_as_python_does(show, awkward):
    rng = np.random.default_rng(0)
    ties = [*np.arange(1, 130) / 16, *np.arange(1, 400, 2) / 2000, *np.arange(1, 200, 2) / 200]
    borders = np.array([0.0995, 0.995, 0.999, 0.9995, 999.5, *10.0 ** np.arange(-6, 12)])
    sizes = [*ties, *borders, *np.nextafter(borders, 0), *rng.random(100), *10 ** rng.uniform(-14, 14, 200)]
    values = [None, np.nan, np.inf, 0.0, *(sign * float(size) for size in sizes for sign in (1, -1))]
    page = show(awkward[0])
    for name, precisions in {"percent": [None], "number": [1, 2, 3, 6], "fixed": [0, 2, 3, 12]}.items():
        for precision in precisions:
            options = [] if precision is None else [precision]
            call = f"([values, options]) => values.map((value) => {name}(value, ...options))"
            expected = [getattr(formats, name)(value, *options) for value in values]
            assert page.evaluate(call, [values, options]) == expected, (name, precision)
    ticks = [0, 100, 0.5, 0.30000000000000004, 250000, -2e-5, 1.5e10]
    expected = ["0", "100", "0.5", "0.3", "250,000", "−2e−05", "1.5e+10"]
    assert page.evaluate("(ticks) => ticks.map(tickLabel)", ticks) == expected
