"""Check that a bound is infinite."""

import math
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.leaks import can_leak, sources_and_hidden
from lbopt.certificates.fields import indices
from lbopt.certificates.question import Question
from lbopt.certificates.regret import LeakCertificate
from lbopt.certificates.verdict import REFUTED, Finding


class LeakCheck:
    certificate_class = LeakCertificate

    def __init__(self, question: Question, clock: Clock) -> None:
        self._question = question

    def supported_bound(self, certificate: LeakCertificate, claim: float) -> float:
        question, mdp = self._question, self._question.mdp
        triples = indices("triples", certificate.triples, mdp.rewards.size)
        stages, states, actions = path = np.unravel_index(triples, mdp.shape)
        sources, hidden = sources_and_hidden(question)
        is_leak = (
            can_leak(question)
            and len(stages) > 1
            and (np.diff(stages) == 1).all()
            and sources[path][0]
            and hidden[path][1:].all()
            and question.variances[stages[-1], states[-1], actions[-1]] > 0
        )
        return math.inf if is_leak else 0.0

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding:
        return Finding(REFUTED, "a leak leaves no finite upper side")
