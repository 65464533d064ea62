"""What a model looks like before any bound is computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.markup import printable
from lbopt.base.report import Report
from lbopt.base.table import ColumnRows, Table
from lbopt.mdp.planning import Plan, assumption_1_holds
from lbopt.mdp.tables import ModelTables

SHOWN_STARTS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Overview(Report):
    """Sizes, the optimal return, gaps, the optimal support and warnings."""

    mdp: ModelTables
    plan: Plan | None  # None for a model with no rewards

    def to_dict(self) -> dict[str, Any]:
        """The summary. What needs rewards is None for a model that has none."""
        mdp, plan, options = self.mdp, self.plan, self.mdp.bound_options
        structure = options.get("structure")
        gaps = np.zeros(0) if plan is None else plan.gaps[self._triples() & (plan.gaps > 0)]
        return {
            "states": mdp.n_states,
            "actions": mdp.n_actions,
            "horizon": mdp.horizon,
            "stationary": mdp.stationary,
            "transitions": int(mdp.transitions.matrix.nnz),
            "terminal_states": int(mdp.terminal.sum()),
            "reachable_triples": int(self._triples().sum()),
            "initial": {
                str(mdp.names.state(state)): float(mdp.initial[state])
                for state in np.flatnonzero(mdp.initial)
            },
            "reward_family": plan and type(mdp.reward_family).__name__.lower(),
            "optimal_return": plan and float(mdp.initial @ plan.values[0]),
            "least_gap": float(gaps.min()) if gaps.size else None,
            "greatest_gap": float(gaps.max()) if gaps.size else None,
            "tie_tol": plan and plan.tie_tol,
            "optimal_triples": plan and int(plan.support.sum()),
            "assumption_1_holds": plan and assumption_1_holds(mdp, plan),
            "bound_options": {
                "cost": "cost" in options,
                "constraints": len(options.get("constraints", ())),
                "structure": structure and type(structure).__name__.lower(),
            },
            "warnings": list(mdp.warnings),
        }

    def tables(self) -> dict[str, Table]:
        """Every reachable triple with its gap, and the triples that optimal policies play."""
        mdp, plan = self.mdp, self.plan
        if plan is None:
            return {"triples": triple_table(mdp, self._triples())}
        values = np.broadcast_to(plan.values[:, :, None], mdp.shape)
        return {
            "gaps": triple_table(mdp, self._triples(), reward=mdp.rewards, gap=plan.gaps),
            "support": triple_table(mdp, plan.support, reward=mdp.rewards, value=values),
        }

    def _triples(self) -> Array:
        return self.mdp.available & self.mdp.reachable[:, :, None]

    def __repr__(self) -> str:
        facts = self.to_dict()
        starts = [name if p == 1 else f"{name} ({p:.4g})" for name, p in facts["initial"].items()]
        if len(starts) > SHOWN_STARTS:
            starts[SHOWN_STARTS:] = [f"and {len(starts) - SHOWN_STARTS:,} more"]
        lines = {
            "states": "{states:,} ({terminal_states:,} terminal)".format(**facts),
            "actions": f"{facts['actions']:,}",
            "horizon": f"{facts['horizon']:,}, "
            + ("stationary" if facts["stationary"] else "stage-dependent"),
            "transitions": f"{facts['transitions']:,}",
            "reachable triples": f"{facts['reachable_triples']:,}",
            "start": ", ".join(starts),
            "rewards": facts["reward_family"] or "none",
        }
        if self.plan is not None:
            gaps = "{least_gap:.7g} to {greatest_gap:.7g}" if facts["least_gap"] else "none"
            lines |= {
                "optimal return": f"{facts['optimal_return']:.9g}",
                "positive gaps": (gaps + " (ties up to {tie_tol:.2g})").format(**facts),
                "optimal support": f"{facts['optimal_triples']:,} triples",
                "Assumption 1": "holds" if facts["assumption_1_holds"] else "fails",
            }
        if self.mdp.bound_options:
            lines["bound options"] = _in_words(**facts["bound_options"])
        rows = [f"{label:<19}{text}" for label, text in lines.items()]
        return "\n".join(map(printable, rows + [f"warning: {w}" for w in facts["warnings"]]))


def _in_words(cost: bool, constraints: int, structure: str | None) -> str:
    parts = [
        cost and "a cost in place of the regret",
        constraints and f"{constraints:,} limit{'s' * (constraints > 1)} on the visits",
        structure and f"a {structure.replace('lipschitz', 'Lipschitz')} structure",
    ]
    return ", ".join(str(part) for part in parts if part)


def triple_table(mdp: ModelTables, chosen: Array, **columns: Array) -> Table:
    """One row for each chosen triple, with the user's names and the given (H, S, A) columns."""
    stage, state, action = np.nonzero(chosen)
    named = [
        index if names is None else np.array(names, dtype=object)[index]
        for index, names in ((state, mdp.state_names), (action, mdp.action_names))
    ]
    rows = ColumnRows(stage, *named, *(column[chosen] for column in columns.values()))
    return Table(("stage", "state", "action", *columns), rows)
