import re
import shlex

import pytest
from typer.testing import CliRunner

import recsandbox
from recsandbox.cli import app
from recsandbox.experiments.report import html, markdown
from recsandbox.experiments.report.latex import latex
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from tests.worlds import ROOT, world

HOSTILE = "</script><img src=x onerror=alert(1)> $x_{$"
A4 = 688
"""In pixels, within the margins."""


@pytest.fixture(scope="module")
def result(data, tmp_path_factory, whole_reports):
    config = {
        "data": {"path": data},
        "recommenders": ["popular", "als", {"name": "随机 случай", "use": "random"}],
        "compare": {"gate": {"n_like": 0.02}},
    }
    with whole_reports():
        return recsandbox.run(config, tmp_path_factory.mktemp("it's a run"))


def assert_shows(page, result, user, left, right):
    page.wait_for_function(
        "([user, left, right]) => [document.querySelector('#profile h3').innerText, "
        "...['left', 'right'].map(id => document.getElementById(id).value)].join() "
        "=== `User ${user},${left},${right}`",
        arg=[str(user), left, right],
    )
    assert page.input_value("#user") == str(user)
    for side, name in (("left", left), ("right", right)):
        shown = result.impressions.query("user_id == @user").groupby("recommender").get_group(name)
        titles = page.locator(f"#{side}-visits .card p:first-child").all_inner_texts()
        assert [int(title.split()[1]) + 1000 for title in titles] == shown.item_id.tolist()
        assert page.locator(f"#{side}-visits .watched").count() == shown.watched.sum()


def test_the_first_screen_has_the_verdict_and_the_lifts(result, open_report):
    page = open_report(result.report)
    assert page.inner_text(".answer").startswith(
        "als wins: it beats popular and 随机 случай on likes per session"
    )
    assert page.locator("#verdict dt").all_inner_texts() == [
        "How much",
        "Evidence",
        "The gate",
        "Who loses",
        "Why",
    ]
    assert page.locator("figcaption").first.inner_text().startswith("Lift over popular")
    for part in ("#verdict", "header figure"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < 900
    assert "a simulated user" in page.inner_text("header .terms")
    assert page.locator("h3 + .scroll").count() == page.locator("table").count() > 10
    assert "随机 случай</text>" in result.findings.headline_charts[0].svg
    good, bad = (
        page.locator(f"tr.{tone} td").first.evaluate("cell => getComputedStyle(cell).color")
        for tone in ("good", "bad")
    )
    assert good != bad


def test_the_explorer_finds_users_by_id_and_back_works(result, open_report):
    liked = result.sessions.pivot(index="user_id", columns="recommender", values="liked")
    gaps, page = liked.als - liked.popular, open_report(result.report)
    links = [
        [int(each) for each in re.findall(r"-?\d+", text)]
        for text in page.locator("#extremes a").all_inner_texts()
    ]
    assert all(gaps[user] == gap for user, gap in links)
    (winner, most), (loser, least) = links[0], min(links, key=lambda link: link[1])
    assert (most, least) == (gaps.max(), gaps.min())
    assert_shows(page, result, loser, "als", "popular")
    page.locator("#extremes a").first.click()
    assert_shows(page, result, winner, "als", "popular")
    page.fill("#user", "15")
    page.press("#user", "Enter")
    page.select_option("#right", "随机 случай")
    assert_shows(page, result, 15, "als", "随机 случай")
    link = "#" + page.url.partition("#")[2]
    assert_shows(open_report(result.report, link=link), result, 15, "als", "随机 случай")
    page.goto("about:blank")
    for shown in (
        (15, "als", "随机 случай"),
        (15, "als", "popular"),
        (winner, "als", "popular"),
        (loser, "als", "popular"),
    ):
        page.go_back()
        assert_shows(page, result, *shown)
    assert "Average rating" in page.inner_text("#profile")
    page.click("#left-visits summary")
    assert "Looking back" in page.inner_text("#left-visits ol")


def test_a_user_who_is_not_embedded_gets_a_command_that_shows_them(result, open_report):
    embedded = {int(person["user"]) for person in result.findings.explorer["agents"]}
    user = max(set(result.sessions.user_id) - embedded)
    page = open_report(result.report, link=f"#user={user}")
    assert page.locator(".side .card").count() == 0
    printed = CliRunner().invoke(app, shlex.split(page.inner_text("#profile code"))[1:]).stdout
    shown = result.impressions.query("user_id == @user")
    assert [
        int(item) + 1000 for item in re.findall(r"Film (\d+)", printed)
    ] == shown.item_id.tolist()
    page = open_report(result.report, link="#user=x%27%3B%20rm%20%24HOME")
    assert shlex.split(page.inner_text("#profile code"))[-1] == "x'; rm $HOME"


def test_print_keeps_every_column_and_a_phone_keeps_row_names(result, open_report, tmp_path):
    wide = Table(
        name="Wide",
        columns=["metric", *(f"a_long_name_{n}" for n in range(16))],
        rows=[["n_like", *["+100.5% (+10.2 to +200.3)"] * 16]],
    )
    findings = result.findings.model_copy(
        update={"sections": [*result.findings.sections, Section(title="Wide", tables=[wide])]}
    )
    (tmp_path / "report.html").write_text(html.render(findings))
    overflows = (
        "[...document.querySelectorAll('.scroll')].filter(box "
        "=> box.scrollWidth > box.clientWidth).length"
    )
    page = open_report(tmp_path / "report.html", A4)
    assert page.evaluate(overflows) > 0
    page.emulate_media(media="print")
    assert page.evaluate(overflows) == 0
    table = open_report(tmp_path / "report.html", 375).locator(".scroll[aria-label=Metrics]")
    table.evaluate("box => box.scrollLeft = 1000")
    name, first = (table.locator("td").nth(at).bounding_box()["x"] for at in (0, 1))
    assert first < 0 < name


def test_the_dark_theme_is_for_screens(result, open_report):
    page, paper = (
        open_report(result.report, color_scheme="dark"),
        "getComputedStyle(document.body).backgroundColor",
    )
    assert page.evaluate(paper) == "rgb(20, 20, 20)"
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


def test_an_llm_runs_report_has_its_usage_and_the_models_words(run_llm, open_report):
    result = run_llm(recommenders=["popular", "als"], agents={"count": 4})
    page = open_report(result.report, 375)
    session = result.sessions.query(
        f"recommender == '{page.input_value('#left')}' and user_id == {page.input_value('#user')}"
    ).iloc[0]
    assert page.inner_text("#left-visits blockquote") == session.interview
    assert "In the model's own words" in page.inner_text("#left-visits")
    assert f"{result.usage.calls.sum():,}" in page.inner_text(
        ".scroll[aria-label='Model usage'] tr:last-child >> nth=-1"
    )


def test_a_released_runs_explorer_still_works(open_report, tmp_path):
    result = recsandbox.open_run(ROOT / "tests" / "fixtures" / "run-v1")
    (tmp_path / "report.html").write_text(html.render(result.findings))
    assert_shows(
        open_report(tmp_path / "report.html", link="#user=93"), result, 93, "als", "popular"
    )


def test_titles_and_names_stay_text(run, open_report):
    ratings, items = world()
    users = ratings[["user_id"]].drop_duplicates().assign(kind=HOSTILE)
    data = {"path": ratings, "items": items.assign(title=HOSTILE), "users": users}
    result = run(
        data=data,
        recommenders=[{"name": f"={HOSTILE}", "use": "als"}, "popular"],
        compare={"segments": "kind"},
    )
    page = open_report(result.report)
    assert page.inner_text(".page .card p") == HOSTILE
    assert HOSTILE in page.inner_text("#verdict")
    assert (result.folder / "metrics.csv").read_text().splitlines()[1].startswith("'=")
    assert result.metrics.recommender[0] == f"={HOSTILE}"
    assert "<img src=x" not in result._repr_html_()


def test_the_summary_has_no_markup_link_or_mention_of_the_users():
    text = "[a](http://x.test) <b> | **b** _c_ @team #12 n_like"
    table = Table(name="T", columns=["name"], rows=[[text]], headline=True, tones=["bad"])
    findings = Findings(
        title="T",
        verdict="V",
        points=[Point(label="P", text="a\n# b")],
        sections=[Section(title="S", tables=[table])],
    )
    lines = markdown.render(findings).splitlines()
    assert "- **P.** a # b" in lines
    assert (
        lines[-1]
        == r"| ❌ \[a\](http:&#8203;//x.test) \<b\> \| \*\*b\*\* \_c\_ @&#8203;team #&#8203;12 n_like |"
    )


def test_a_notebook_shows_a_result(result):
    shown = result._repr_html_()
    assert result.findings.answer in shown
    assert shown.count("<table") == len(result.findings.headline_tables)
    assert result.items.columns.tolist() == ["item_id", "title", "genres"]
    assert "lifts" in dir(result)
    assert dict(result).keys() == set(result)


def test_a_table_is_ready_for_latex():
    table = Table(name="Gaps", columns=["model", "n_like"], rows=[["a & b", "-0.5 ±0.1"]])
    text = latex(table, "gaps", "9 agents")
    assert r"\begin{tabular}{lr}" in text
    assert r"a \& b & $-$0.5 $\pm$\,0.1 \\" in text
    assert r"half-width of a 95\% interval. 9 agents.}" in text
