"""What a run spent on its model, and what failed."""

import pandas as pd

from recsandbox.environments.recorder import FAILED
from recsandbox.experiments.config.identity import described
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.simulation.context import Lab
from recsandbox.llm.budget import USAGE


def usage(lab: Lab) -> pd.DataFrame:
    """Calls, tokens and cost by kind of call, as usage.csv holds them."""
    budget = next(iter(lab.resources.clients.values() or [lab.llm()])).budget
    table = pd.DataFrame(budget.usage(), columns=list(USAGE))
    return (
        table
        if lab.config.llm.prices or table["cost"].notna().any()
        else table.drop(columns="cost")
    )


def section(lab: Lab) -> Section:
    """That table as a section of the report."""
    table = lab.tables["usage"].set_index("kind").astype(float)
    table.loc["all"] = table.sum()
    failed = sum(
        (r.frame("sessions")["ended"] == FAILED).sum()
        for t in lab.simulator.trials
        for r in t.replicates
    )
    text = (
        f"The model is {described(lab.config)['llm']['model']}. {failed:,} sessions failed, and "
        "count in no metric. Replies that were already stored cost nothing and are not listed. A "
        "call whose usage the server did not report, or reported too low to be true, is "
        "counted at its worst case."
    )
    rows = [
        [kind, *(f"{value:,.{4 * (name == 'cost')}f}" for name, value in row.items())]
        for kind, row in table.iterrows()
    ]
    used = Table(name="Model usage", columns=["kind", *table.columns], rows=rows, headline=True)
    return Section(title="Model usage", text=[text], tables=[used])
