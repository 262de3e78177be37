"""The Python API, with a brain and a study of one's own."""

import numpy as np

import recsandbox
from recsandbox import Findings, Reaction, Section, Table


class Snob(recsandbox.Brain):
    """Watches whatever shows a high average rating, and leaves after a page with none."""

    def react(self, page, memory, max_pages):
        did = Reaction.blank(page)
        did.aligned = did.watched = page.displayed >= 4
        did.rating = np.round(page.displayed)
        did.emotions[:, 0] = did.watched.mean(axis=1)  # satisfaction
        did.leaves = ~did.watched.any(axis=1)
        return did


class PageSizes(recsandbox.Study):
    """Its fields are the config's `page-sizes` section."""

    sizes: list[int] = [2, 8]

    def conduct(self, lab):
        rows = []
        for size in self.sizes:
            for trial in lab.vary(f"pages of {size}", {"session.page_size": size}).try_all():
                rows.append([trial.recommender, str(size), f"{trial.metrics['n_exit'].value:.2f}"])
        table = Table(name="Pages seen", columns=["recommender", "size", "n_exit"], rows=rows)
        best = max(rows, key=lambda row: float(row[2]))
        return Findings(
            title="Does page size matter?",
            verdict=f"Agents stay longest with {best[0]} on pages of {best[1]}.",
            sections=[Section(title="Page sizes", tables=[table])],
        )


if __name__ == "__main__":
    config = {"study": PageSizes, "agents": {"brain": Snob}, "recommenders": ["random", "popular"]}
    result = recsandbox.run(config | {"page-sizes": {"sizes": [1, 4]}})
    print(result.verdict)
    print(result.metrics.query("metric == 'p_view'"))
