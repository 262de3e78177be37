import pytest

from recsandbox.experiments.report.latex import latex
from recsandbox.experiments.results.findings import Table
from tests.worlds import world

HOSTILE = "</script><img src=x onerror=alert(1)> $x_{$"


@pytest.mark.parametrize("width", [1200, 375])
def test_the_report_leads_with_the_verdict_and_lets_one_read_an_agent(run, open_report, width):
    result = run()
    page = open_report(result.report, width)
    assert page.inner_text("#verdict") == result.verdict
    assert page.locator("figure img").count() >= 8
    page.select_option("#agent", "7")
    page.select_option("#trial", label="als")
    shown = result.impressions.query("recommender == 'als' and agent_id == 7")
    titles = page.locator(".page .card p:first-child").all_inner_texts()
    assert [int(title.split()[1]) + 1000 for title in titles] == shown.item_id.tolist()
    assert page.locator(".card.watched").count() == shown.watched.sum()
    assert "Average rating" in page.inner_text("#profile")
    assert "out of 10" in page.inner_text("blockquote")
    page.click("#visits summary")
    assert "Looking back" in page.inner_text("#visits ol")


def test_titles_and_names_stay_text(run, open_report):
    ratings, items = world()
    data = {"path": ratings, "items": items.assign(title=HOSTILE)}
    result = run(data=data, recommenders=[{"name": f"={HOSTILE}", "use": "popular"}])
    page = open_report(result.report)
    assert page.inner_text(".page .card p") == HOSTILE
    assert HOSTILE in page.inner_text("#verdict")
    assert (result.folder / "metrics.csv").read_text().splitlines()[1].startswith("'=")
    assert result.metrics.recommender[0] == f"={HOSTILE}"


def test_a_table_is_ready_for_latex():
    table = Table(name="Gaps", columns=["model", "n_like"], rows=[["a & b", "-0.5 ±0.1"]])
    text = latex(table, "gaps", "9 agents")
    assert r"\begin{tabular}{lr}" in text
    assert r"a \& b & $-$0.5 $\pm$\,0.1 \\" in text
    assert r"half-width of a 95\% interval. 9 agents.}" in text
