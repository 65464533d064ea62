"""What a result claims, in words, and the verdict on each side."""

import math
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from lbopt.checker.costs import costs_of, prices_of, with_multipliers
from lbopt.checker.entropy import Coverage, dual_bound, policy_value
from lbopt.checker.intervals import DOWN, NOUGHT, UP, ZERO
from lbopt.checker.linear import DEPENDENT, by_parameters, linear_information
from lbopt.checker.model import Model
from lbopt.checker.outcomes import Deadline, NotChecked, Unreadable, Unsupported
from lbopt.checker.polyhedral import by_rows, polyhedral_information
from lbopt.checker.question import Question
from lbopt.checker.reading import Table, field
from lbopt.checker.regret_lower import by_excursions, by_leak, by_witnesses
from lbopt.checker.regret_upper import EQUALITY_MISS, affordable_visits, least_information

# A side that its certificate misses by less than this part may hang on the rounding of the search
# that made it. It is then left unchecked, and not refuted.
NEAR_MISS = 1e-6
LOWER_BOUNDS = {
    "regret-excursions": by_excursions,
    "regret-witnesses": by_witnesses,
    "regret-leak": by_leak,
    "regret-linear": by_parameters,
    "regret-polyhedral": by_rows,
}
STRUCTURES = {
    "linear": ", and that the means are linear in the file's features",
    "lipschitz": ", and that the means are Lipschitz in the file's distances",
    "polyhedral": ", and that the means keep the file's rows G r <= g",
}
LEARNERS = {
    "rewards": "knows the transitions",
    "same-support": "knows which transitions are possible",
    "all": "knows nothing of the transitions",
}


class Verdict(NamedTuple):
    word: str  # "proved", "refuted" or "unchecked"
    reason: str


class Claim:
    """A bracket on some number. This base is for the kinds that the checker does not cover."""

    def __init__(self, result: Any) -> None:
        self.result, self.model = result, Model(field(result, "mdp", dict))
        self.lower, self.upper = field(result, "lower", float), field(result, "upper", float)

    def verdict(self, side: str, deadline: Deadline) -> Verdict:
        try:
            if self.lower > self.upper:
                raise Unsupported("the lower side is above the upper side")
            if side == "upper" and self.upper == math.inf:
                return Verdict("proved", "no finite upper side is claimed")
            return Verdict(
                "proved", (self.prove_lower if side == "lower" else self.prove_upper)(deadline)
            )
        except Unsupported as fault:
            return Verdict("refuted", str(fault))
        except NotChecked as cause:
            return Verdict("unchecked", str(cause))
        except (ArithmeticError, MemoryError) as error:
            return Verdict("unchecked", f"the exact check itself failed ({error!r})")

    def prove_lower(self, deadline: Deadline) -> str:
        raise NotChecked("the exact check does not cover this kind of result")

    prove_upper = prove_lower

    def statement(self) -> str:
        return f"A number of this model lies in [{self.lower!r}, {self.upper!r}]."

    def caveats(self) -> list[str]:
        notes = self.model.saved.get("warnings")
        return [
            "Each float stands for its exact value, and each row of probabilities is divided by "
            "its sum.",
            *(
                f"The file says of its model: {x}"
                for x in (notes.values if isinstance(notes, Table) else ())
            ),
        ]


def _settled(holds: bool, shortfall: float, evidence: str) -> str:
    if holds:
        return evidence
    raise (NotChecked if shortfall <= NEAR_MISS else Unsupported)(
        f"{evidence}, which is not enough"
    )


def _lower_bound(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    kind = field(certificate, "kind", str)
    if kind not in LOWER_BOUNDS or field(certificate, "version", int) != 1:
        raise NotChecked("the exact check does not cover this kind of result")
    if (question.structure is None) == (kind in ("regret-linear", "regret-polyhedral")):
        return NOUGHT  # Its alternatives are those of another class.
    return LOWER_BOUNDS[kind](question, certificate, deadline)


class RegretClaim(Claim):
    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.question = Question(self.model, result)

    def prove_lower(self, deadline: Deadline) -> str:
        question, certificate = self.question, self.result["certificate"]
        question.plan(deadline)
        if self.lower == -math.inf:
            return "no finite lower side is claimed"
        costs, paid_back, ray = costs_of(question), ZERO, False
        if certificate["kind"] == "regret-limits":
            (costs, paid_back), ray = with_multipliers(question, certificate), certificate["ray"]
            certificate = field(certificate, "priced", dict)
        if certificate.get("kind") != "regret-leak":  # That leaves no allocation to pay for.
            question.prices = prices_of(question, costs, deadline)
        bound = DOWN.multiply(question.scale.low, _lower_bound(question, certificate, deadline))
        wanted = paid_back.high if ray else UP.add(Decimal(self.lower), paid_back.high)
        shortfall = 1 - float(bound) / float(wanted) if wanted and not question.blurred else 0.0
        if ray:
            evidence = f"the limits allow {wanted:.15g}, where {bound:.15g} is needed"
            return _settled(bound > wanted, shortfall, evidence)
        evidence = f"the certificate gives {DOWN.subtract(bound, paid_back.high):.15g}"
        return _settled(bound >= wanted, shortfall, evidence)

    def prove_upper(self, deadline: Deadline) -> str:
        question, certificate = self.question, self.result["certificate"]
        question.plan(deadline)
        if self.result.get("allocation") is None:
            raise Unsupported("a finite upper side needs an allocation")
        visits = affordable_visits(question, self.result, self.upper, deadline)
        if question.structure is None:
            least = least_information(question, visits, deadline)
        elif field(question.structure, "$", str) == "linear":
            least = linear_information(question, visits, deadline)
        else:
            proof = (
                certificate.get("proof") if certificate["kind"] == "regret-limits" else certificate
            )
            usable = isinstance(proof, dict) and proof.get("kind") == "regret-polyhedral"
            least = polyhedral_information(question, visits, proof if usable else None, deadline)
        evidence = f"at that cost, the allocation has {least:.15g} of the information asked for"
        return _settled(
            least >= 1,
            1 - float(least),
            evidence if least < 1 else "the allocation rules out every alternative",
        )

    def statement(self) -> str:
        question, model = self.question, self.model
        sharing = {
            None: "",
            "stages": ", and that rewards and transitions are the same at every stage, the last "
            "of which shows its successor too"
            if question.stationary
            else ", and that means are the same at every stage",
            "states": ", and that means are the same in every state",
        }
        rate = f"O(K^{question.alpha!r})" if question.alpha else "O(K^a) for every a > 0"
        paid = "a regret" if question.options.get("cost") is None else "a total of the file's cost"
        keeps = ", and if it keeps the file's limits" * bool(question.options.get("constraints"))
        if model.family == "gaussian":
            sigmas = model.saved["sigma"].values
            ends = " to ".join(map(repr, sorted({min(sigmas), max(sigmas)})))
            law = f"Gaussian with a known sigma of {ends}"
            law += ", where 0 marks a known mean" * (0 in sigmas)
        else:
            law = "0 or 1" if model.family == "bernoulli" else f"in [{model.low!r}, {model.top!r}]"
        return (
            f"On this model of {model.states} states, {model.actions} actions and {model.horizon} "
            f"stages, v* lies in [{self.lower!r}, {self.upper!r}]. "
            f"As the number of episodes K grows, a learner pays {paid} of at least v* log K "
            f"here if its regret is {rate} on every model that it cannot rule out beforehand"
            f"{keeps}. It knows that rewards are {law}, and {LEARNERS[question.alternatives]}"
            + (STRUCTURES[field(question.structure, "$", str)] if question.structure else "")
            + (
                ", and which means are shared"
                if isinstance(question.tied, Table)
                else sharing[question.tied]
            )
            + (
                ". "
                if question.dynamics
                else ". Exploration need not follow the dynamics, which can only lower v*. "
            )
        ).strip()

    def caveats(self) -> list[str]:
        question, model, notes = self.question, self.model, super().caveats()
        notes.append(
            f"Gaps up to {question.tie_tol:.3g} count as 0: such an action is paid its gap as a "
            "known bonus."
        )
        if question.structure is not None:
            notes.append(
                "Alternatives differ from the model by features @ θ. Features within "
                f"{DEPENDENT:g} of the span of others are read as lying in it."
                if question.structure["$"] == "linear"
                else "A row of the structure that the model itself breaks is read as just kept."
            )
        if any(
            "equal" in limit and any(limit["equal"].values)
            for limit in question.options.get("constraints") or ()
        ):
            notes.append(
                f"The upper side is for equalities kept to {EQUALITY_MISS:g} of their terms."
            )
        if question.tied is question.structure is None:
            notes.append("The bound does not hold for a learner that knows some means to be equal.")
        if field(model.saved, "reward_follows_successor", bool, type(None)):
            notes.append(
                "In the source, rewards depend on the successor. Here they are independent of it."
            )
        if "atoms" in model.saved:
            notes.append(
                "The atoms of a reward are moved in proportion until they have its stated mean."
            )
        if question.planned and question.largest_tie > 0:
            notes.append(
                f"The largest gap that counts as 0 is {question.largest_tie:.3g}. If it is real, "
                "v* differs."
            )
        if question.planned and question.roots:
            least = min(float(question.gaps[root].low) for root in question.roots)
            notes.append(
                f"The least gap at a visited state is {least:.3g}, and small gaps can carry most "
                "of v*."
            )
        if question.planned and self._optimal_policies_part():
            notes.append(
                "Assumption 1 of the paper fails. The bound holds, with the support of all "
                "optimal policies."
            )
        return notes

    def _optimal_policies_part(self) -> bool:
        ways: dict[int, set] = {}
        for triple in self.question.support:
            way = frozenset(
                (node, round(float(p.low), 12)) for node, p in self.model.onward(triple)
            )
            ways.setdefault(triple // self.model.actions, set()).add(way)
        return any(len(here) > 1 for here in ways.values())


class EntropyClaim(Claim):
    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.coverage = Coverage(self.model, result)

    def prove_lower(self, deadline: Deadline) -> str:
        if self.lower == -math.inf:
            return "no finite lower side is claimed"
        if not self.coverage.finite:
            with suppress(NotChecked, Unsupported):
                return self._policy_suffices(deadline)
            self.coverage.solves_afresh = True
        return self._policy_suffices(deadline)

    def _policy_suffices(self, deadline: Deadline) -> str:
        value = policy_value(self.coverage, deadline)
        evidence = f"the policy gives {value:.15g}"
        return _settled(value >= Decimal(self.lower), self.lower - float(value), evidence)

    def prove_upper(self, deadline: Deadline) -> str:
        bound = dual_bound(self.coverage, deadline)
        return _settled(
            bound <= Decimal(self.upper),
            float(bound) - self.upper,
            f"the dual certificate gives {bound:.15g}",
        )

    def statement(self) -> str:
        coverage, model = self.coverage, self.model
        score = {
            "states": "entropy of the expected visits to states",
            "state-actions": "entropy of the expected visits to states and actions",
            "kl": "negated KL divergence of the expected visits from the target",
        }
        span = {
            "finite": f"over {model.horizon} steps",
            "discounted": f"with a discount of {coverage.discount!r}",
            "long-run": "in the long run",
        }
        limits = " and ".join(limit.words for limit in coverage.limits)
        return (
            f"On this model of {model.states} states and {model.actions} actions, the greatest "
            f"{score[coverage.objective]}, {span[coverage.setting]}, "
            f"lies in [{self.lower!r}, {self.upper!r}] nats"
            + (f", among the policies with {limits}." if limits else ".")
        )

    def caveats(self) -> list[str]:
        notes = [*super().caveats(), "An episode that ends stays in its last state."]
        if self.coverage.miss > 0:
            notes.append(
                f"The policy may miss a limit by {self.coverage.miss:.2g}, so the lower side is "
                "for limits relaxed by that much."
            )
        return notes


def claim_of(result: Any) -> Claim:
    certificate = field(result, "certificate", dict)
    kind, version = field(certificate, "kind", str), field(certificate, "version", int)
    try:
        if version == 1 and kind in (*LOWER_BOUNDS, "regret-limits"):
            return RegretClaim(result)
        return EntropyClaim(result) if (kind, version) == ("entropy-dual", 1) else Claim(result)
    except Unsupported as fault:
        raise Unreadable(f"in its model or options, {fault}") from None
