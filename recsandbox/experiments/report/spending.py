"""What a run spent on its model, and what failed."""

import pandas as pd

from recsandbox.environments.history import FAILED
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report.findings import Section, Table

COLUMNS = ["kind", "calls", "input_tokens", "output_tokens", "unconfirmed_calls"]


def usage(lab: Lab) -> pd.DataFrame:
    table = pd.DataFrame(
        next(iter(lab.workshop.clients.values() or [lab.llm()])).budget.usage(), columns=COLUMNS
    )
    if prices := lab.config.llm.prices:
        table["cost"] = prices.cost(table["input_tokens"], table["output_tokens"])
    return table


def section(lab: Lab) -> Section:
    table = lab.tables["usage"].set_index("kind").astype(float)
    table.loc["all"] = table.sum()
    failed = sum(
        (r.frame("sessions")["ended"] == FAILED).sum() for t in lab.trials for r in t.replicates
    )
    text = (
        f"The model is {lab.config.described()['llm']['model']}. {failed:,} sessions failed, and "
        "count in no metric. Replies that were already stored cost nothing and are not listed. A "
        "call whose usage the server never confirmed is counted at its worst case."
    )
    rows = [
        [kind, *(f"{value:,.{4 * (name == 'cost')}f}" for name, value in row.items())]
        for kind, row in table.iterrows()
    ]
    used = Table(name="Model usage", columns=["kind", *table.columns], rows=rows, headline=True)
    return Section(title="Model usage", text=[text], tables=[used])
