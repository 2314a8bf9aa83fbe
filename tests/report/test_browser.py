"""The page in headless Chromium and Firefox, with real clicks and keys. Every test also fails on a script's error."""

import io
import os
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

from unweave.report.page import render

webdriver = pytest.importorskip("selenium.webdriver")
Keys, ui = webdriver.Keys, pytest.importorskip("selenium.webdriver.support.ui")

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
SVG = "{http://www.w3.org/2000/svg}"
# Ahead of the page's own scripts: errors and refused requests are gathered, and a test can wait for the drawing.
WATCH = """<script>faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));</script><title>"""
# Tables sort on a timer, which runs before this one. A step of the drawing can ask for more steps.
SETTLED = """(async () => {
  let last;
  do {
    await new Promise((go) => setTimeout(go));
    await (last = window.drawing);
  } while (last !== window.drawing);
})()"""


def installed(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]} on the PATH")
    return found


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium", "chromium-browser", "google-chrome")
    for flag in FLAGS.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    saving = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", saving)
    return webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox-esr", "firefox")
    options.add_argument("--headless")
    saving = {"folderList": 2, "dir": str(downloads), "alwaysOpenPanel": False, "viewableInternally.enabledTypes": ""}
    for name, value in saving.items():
        options.set_preference(f"browser.download.{name}", value)
    return webdriver.Firefox(options, webdriver.FirefoxService(installed("geckodriver")))


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder, self.run = driver, folder, driver.execute_script

    def open(self, result):
        page = render(result).replace("<title>", WATCH, 1).replace("let drawing =", "window.drawing =", 1)
        (self.folder / "report.html").write_text(page, encoding="utf-8")
        self.driver.set_window_size(1280, 900)
        self.driver.get((self.folder / "report.html").as_uri())
        self.until(lambda: self.all("body.drawn") or self.run("return faults.length"))
        return self

    def until(self, condition):
        return ui.WebDriverWait(self.driver, 40, 0.1).until(lambda _: condition())

    def all(self, selector, within=None, each="element"):
        """The expression `each` for every element. Finding and reading are one step, so no redrawing comes between."""
        find = f"[...(arguments[1] ?? document).querySelectorAll(arguments[0])].map((element) => {each})"
        return self.run(f"return {SETTLED}.then(() => {find})", selector, within)

    def one(self, selector, within=None):
        element = self.all(selector, within)[0]
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def click(self, selector, within=None):
        """With the pointer, as shapes in an SVG need."""
        webdriver.ActionChains(self.driver).move_to_element(self.one(selector, within)).pause(0.3).click().perform()

    def texts(self, selector, within=None):
        return self.all(selector, within, "element.textContent")

    def titled(self, title):
        """The figure or table under a heading."""
        blocks = self.all("figure, .table", each="[element.querySelector('h3').textContent, element]")
        return next((block for heading, block in blocks if heading == title), None)

    def button(self, text, within=None):
        buttons = self.all("button", within, "[element.textContent, element]")
        return next(button for label, button in buttons if label == text)

    def column(self, table, place):
        return self.texts(f"tbody td:nth-child({place + 1})", table)

    def choose(self, noun, name):
        menu = ui.Select(self.one(f"select[name={noun}]"))
        menu.select_by_index(self.texts(f"select[name={noun}] option").index(name))

    def saved(self, button, pattern):
        self.run("arguments[0].click()", button)
        path = self.until(lambda: next((path for path in self.folder.glob(pattern) if path.stat().st_size), None))
        text = path.read_text(encoding="utf-8")
        path.unlink()
        return text


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with request.param(folder) as driver:
        driver.set_script_timeout(120)
        yield Page(driver, folder)


@pytest.fixture
def visit(browser, results):
    yield lambda name: (browser.open(results[name]), results[name])
    text = browser.one("main").text
    assert not browser.run("return faults")
    assert not any(word in text for word in ("undefined", "NaN", "null"))
    assert len(browser.all(".plot .cartesianlayer")) == len(browser.all("figure"))
    assert not browser.all("main img, main b")


def labels(page):
    return page.texts(".graph .node text")


def numbers(texts):
    return [float(text.replace("−", "-").strip(">≈ ")) for text in texts]


def rendered(page, button):
    """The SVG file that a button saves, which must draw something when it is opened alone, as an image."""
    text = page.saved(button, "*.svg")
    script = """const image = new Image();
    image.src = `data:image/svg+xml,${encodeURIComponent(arguments[0])}`;
    return image.decode().then(() => {
      const canvas = new OffscreenCanvas(300, 300).getContext("2d");
      canvas.drawImage(image, 0, 0, 300, 300);
      return new Set(new Uint32Array(canvas.getImageData(0, 0, 300, 300).data.buffer)).size;
    })"""
    assert page.run(script, text) > 50  # colours
    return ElementTree.fromstring(text)


def facts(page):
    return dict(zip(page.texts("aside dt"), page.texts("aside dd"), strict=True))


def test_a_network_can_be_explored_by_pointer_and_by_keyboard(visit):
    page, network = visit("network")
    edges, table = network.edges, page.titled("Direct edges")
    assert set(labels(page)) == {*edges["source"], *edges["target"]}
    tips = page.all(".graph .tip", each="element.getBBox().width")
    assert tips == [9 * (weight > 0) for weight in edges["weight"]]  # an arrow or a bar

    page.one("tbody tr", table).send_keys(Keys.DOWN)
    row, edge = page.driver.switch_to.active_element, edges.iloc[1]
    row.send_keys(Keys.ENTER)
    assert page.texts("aside > h3") == [
        f"{edge['source']} {'activates' if edge['weight'] > 0 else 'represses'} {edge['target']}"
    ]
    assert page.driver.switch_to.active_element == row == page.one("tr.picked")
    assert numbers([facts(page)["weight low"]]) == pytest.approx([edge["weight_low"]], rel=0.01)
    change = f"{network.effects.effect.loc[edge['source'], edge['target']]:.4g}".replace("-", "−")
    assert f"(40 samples) changed {edge['target']} by {change}\u00a0±\u00a00.25" in page.texts("aside")[0]

    page.click("tbody td", page.titled("Unresolved effects"))
    assert facts(page)["explanations"] == "direct; stress"
    for place, between in enumerate(["G29", "stress"]):
        page.click(f"tbody tr:nth-child({place + 1}) td", page.titled("Indirect effects"))
        assert labels(page) == [network.indirect["source"][place], between, network.indirect["target"][place]]
    page.click(".node.program rect")
    through = network.indirect[network.indirect["program"] == "stress"]
    assert facts(page) == {"drivers": str(through["source"].nunique()), "genes": str(through["target"].nunique())}

    search = page.one("[aria-label='Find a gene']")
    search.clear()
    search.send_keys("g3")
    touching = edges[(edges["source"] == "G3") | (edges["target"] == "G3")]
    assert set(labels(page)) == {*touching["source"], *touching["target"]}
    assert page.column(table, 1) == touching["target"].tolist()
    search.send_keys("x")
    assert "No gene" in page.texts(".controls [role=status]")[0]
    page.button("Reset").click()
    page.one("[type=range]").send_keys(Keys.HOME)
    assert page.texts(".controls [role=status]") == [f"{len(network.candidates)} edges"]
    assert page.all(".graph .uncalled")


def test_a_sample_lists_its_sources_and_tables_filter_sort_and_save(visit):
    page, sources = visit("compared")
    page.choose("sample", "sample7")
    table, qvalues = page.titled("Sources in this sample"), sources.signal_qvalue["sample7"].sort_values()
    assert (
        page.column(table, 1)
        == qvalues.index.tolist()
        == page.texts(".xtick text", page.titled("Regulators in sample7"))
    )
    assert numbers(page.column(table, 4)) == pytest.approx(qvalues.tolist(), rel=0.05)

    table, edges = page.titled("From sources to genes"), sources.edges
    page.one("[aria-label='Filter by target']", table).send_keys("ROW1")
    assert page.column(table, 1) == ["row1"] * (edges["target"] == "row1").sum()
    page.one("[aria-label='Filter by target']", table).send_keys(Keys.BACKSPACE)
    page.one("[aria-label='Filter by source']", table).send_keys("s0, s2")
    page.one("[aria-label='Filter by weight']", table).send_keys("> -1")
    page.one("th:nth-child(3)", table).click()
    expected = edges.query("source != 'S1' and weight > -1").sort_values("weight")
    assert page.column(table, 1) == expected["target"].tolist()[:15] != expected["target"].tolist()
    saved = pd.read_csv(io.StringIO(page.saved(page.button("Save these rows", table), "*.tsv")), sep="\t")
    pd.testing.assert_frame_equal(saved, expected.reset_index(drop=True), rtol=1e-3)


def test_a_click_opens_a_mixtures_fit_and_a_narrow_window_keeps_the_names(visit):
    page, sources = visit("markup spectra")
    assert page.texts(".legendtext", page.titled("Signals")) == sources.signals.index.tolist()
    residuals, name = page.titled("Residual of each mixture"), sources.weights.index[2]
    page.click(".trace:last-child .point", residuals)
    fit = page.until(lambda: page.titled(f"Fit to {name}"))
    x, y = page.run("const [{x, y}] = arguments[0].data; return [x, y]", page.one(".plot", fit))
    assert (x, y) == (sources.signals.columns.tolist(), pytest.approx(sources.measured.loc[name].tolist(), rel=1e-3))
    assert page.texts(".xtitle", fit) == ["wavelength, nm"]

    page.driver.set_window_size(500, 900)
    page.until(lambda: page.all(".main-svg", residuals, "element.getBoundingClientRect().width")[0] < 500)
    assert len(page.texts(".xtick text", residuals)) == len(sources.weights)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")


def test_markup_in_names_stays_text_and_saved_pictures_are_valid(visit, markup):
    page, network = visit("markup network")
    assert page.column(page.titled("Direct edges"), 0) == network.edges["source"].tolist()[:15]
    assert page.texts("#trust li.failed") == [markup]
    page.choose("condition", list(network.by)[1])
    assert len(page.all(".gallery .graph .edge")) == len(list(network.by.values())[1].edges)

    graph = rendered(page, page.button("Save the graph"))
    assert not any(title.attrib for title in graph.iter(f"{SVG}title"))
    assert graph.tag == f"{SVG}svg"
    assert {*network.edges["source"]} <= {title.text for title in graph.iter(f"{SVG}title")}
    shafts = [path for path in graph.iter(f"{SVG}path") if path.get("class") == "shaft"]
    assert len(shafts) == len(network.edges)
    assert {(path.get("fill"), path.get("stroke")) for path in shafts} == {
        ("none", "rgb(0, 114, 178)"),
        ("none", "rgb(213, 94, 0)"),
    }
    for title in ("Total effects", "Direct targets of each regulator"):
        picture = rendered(page, page.one(".modebar-btn", page.titled(title)))
        assert any("".join(text.itertext()).startswith("<img src=x") for text in picture.iter(f"{SVG}text"))


@pytest.mark.parametrize(("name", "expected"), [("image", "Map of S2"), ("no edge", "No edge passes")])
def test_other_reports_draw_all_their_figures(visit, name, expected):
    assert expected in visit(name)[0].one("main").text


def test_a_click_on_a_program_counts_its_drivers_and_genes(visit):
    page, programs = visit("programs")
    page.click(".node.program rect")
    counts = programs.programs.loc[page.texts("aside > h3")[0]]
    assert facts(page) == {"drivers": str(counts["n_drivers"]), "genes": str(counts["n_genes"])}
