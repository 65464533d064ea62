"""Why a lower side holds, as a report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lbopt.base.bracket import round_down
from lbopt.base.report import Report
from lbopt.base.table import Table
from lbopt.certificates.statuses import INFINITE, OPTIMAL
from lbopt.regret.reading.evidence import Alternatives, Evidence, evidence_of

# A change with less than this part of its alternative's gain and KL is left out of the tables.
NOTABLE = 1e-6
SHOWN_ROWS = 10
ALTERNATIVES = (
    "alternative",
    "weight",
    "share",
    "stage",
    "state",
    "action",
    "gap",
    "changes",
    "kl",
)
CHANGES = ("alternative", "stage", "state", "action", "mean", "new_mean", "moved", "moved_to", "kl")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Report):
    """The alternatives behind a lower side. A good learner must rule out each of them.

    Attributes:
        lower: The side that is explained.
        alternatives: The weightiest. `weight` is each one's part of the lower side, the triple is
            the action that it makes better than optimal, and `kl` sums those of its changes.
        changes: What each changes: a mean, and the probability `moved` mostly to one successor.
            `kl` is that of one visit.
        states: The whole lower side, split by the state whose action each alternative favours.
        notes: What else a reader needs to know, the weightiest first.
    """

    lower: float
    alternatives: Table
    changes: Table
    states: Table
    notes: tuple[str, ...] = ()

    def tables(self) -> dict[str, Table]:
        """The three tables by name."""
        return {"alternatives": self.alternatives, "changes": self.changes, "states": self.states}

    def to_dict(self) -> dict[str, Any]:
        """The lower side, the notes, and each table as a list of rows by column."""
        tables = {name: table.records() for name, table in self.tables().items()}
        return {"lower": self.lower, **tables, "notes": self.notes}

    def __repr__(self) -> str:
        parts = [f"Behind the lower side, {round_down(self.lower)} x log K"]
        for name, table in self.tables().items():
            parts += [f"{name}\n{table.to_text(max_rows=SHOWN_ROWS)}"] if len(table) else []
        return "\n\n".join([*parts, *(f"note: {note}" for note in self.notes)])


def explain(result: Any, count: int) -> Explanation:
    evidence = evidence_of(result)
    total, alternatives, changes = result.lower + evidence.paid_back, [], []
    for number, (group, index, weight) in enumerate(evidence.heaviest(count)):
        own, root = _changes(evidence, group, index), group.roots[index]
        kl = float(group.changes.kl[group.changes.witness == index].sum())
        gap = float(evidence.question.plan.gaps.flat[root])
        alternatives.append(
            (number, weight, weight / total, *_place(evidence, root), gap, len(own), kl)
        )
        changes += [(number, *row) for row in own]
    return Explanation(
        lower=result.lower,
        alternatives=Table(ALTERNATIVES, alternatives),
        changes=Table(CHANGES, changes),
        states=_by_state(evidence, total),
        notes=(*_notes(result, evidence), *result.warnings),
    )


def _place(evidence: Evidence, flat: int) -> tuple[int, Any, Any]:
    mdp = evidence.question.mdp
    stage, state, action = map(int, np.unravel_index(flat, mdp.shape))
    return stage, mdp.names.state(state), mdp.names.action(action)


def _changes(evidence: Evidence, group: Alternatives, index: int) -> list[tuple[Any, ...]]:
    mdp, changes, rows = evidence.question.mdp, group.changes, []
    own = np.flatnonzero(changes.witness == index)
    gains = np.abs(group.gains[own] * group.occupancy[[index]].toarray()[0, changes.triple[own]])
    notable = (gains > NOTABLE * gains.sum()) | (changes.kl[own] > NOTABLE * changes.kl[own].sum())
    for at in own[notable][np.lexsort((-changes.kl[own][notable], -gains[notable]))]:
        mean, moves = float(mdp.rewards.flat[changes.triple[at]]), changes.moves[[at]]
        moved, target = float(moves.data[moves.data > 0].sum()), None
        if moved:
            state = int(moves.indices[moves.data.argmax()])
            target = "the end" if state == mdp.n_states else mdp.names.state(state)
        laws = (mean, mean + float(changes.shift[at]), moved, target, float(changes.kl[at]))
        rows.append((*_place(evidence, changes.triple[at]), *laws))
    return rows


def _by_state(evidence: Evidence, total: float) -> Table:
    mdp, parts = evidence.question.mdp, np.zeros(evidence.question.mdp.n_states)
    for group in evidence.groups:
        parts += np.bincount(group.roots // mdp.n_actions % mdp.n_states, group.weights, len(parts))
    order = np.argsort(-parts, kind="stable")[: np.count_nonzero(parts)].tolist()
    rows = [(mdp.names.state(s), float(parts[s]), float(parts[s] / total)) for s in order]
    return Table(("state", "weight", "share"), rows)


def _notes(result: Any, evidence: Evidence) -> list[str]:
    notes = []
    if not evidence.groups and np.isfinite(result.lower):
        notes.append("No alternative has been given any weight.")
    if evidence.paid_back:
        notes.append(
            f"The limits are priced in. The weights sum to the lower side plus "
            f"{evidence.paid_back:.7g}, which is what the limits allow at those prices."
        )
    if result.status not in (OPTIMAL, INFINITE):
        notes.append(
            f"The bracket {result.bracket} is open. This describes its lower side only, and "
            "other alternatives may matter too."
        )
    return notes
