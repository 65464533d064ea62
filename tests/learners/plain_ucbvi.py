"""UCBVI in dense NumPy, straight from the definition. It shares no code with lbopt's."""

import numpy as np


class PlainUCBVI:
    """Successor S stands for the end of the episode. `P` is (H, S, A, S + 1), if it is known."""

    def __init__(
        self, task, *, bonus="hoeffding", bonus_scale=1.0, shared_estimates=False, P=None, sigma=0.5
    ):
        self.task, self.bonus, self.scale, self.P, self.sigma = task, bonus, bonus_scale, P, sigma
        self.shared_estimates, self.known_transitions = shared_estimates, P is not None
        H, S, A = task.available.shape
        self.low, self.high = task.reward_range or (0, 1)
        delta = 1 / task.episodes
        self.level = np.log(4 * S * A * H * task.episodes / delta)
        self.moves = np.zeros((H, S, A, S + 1))
        self.sums, self.squares = np.zeros((2, H, S, A))
        self.played = []

    def act(self, stage, state):
        if stage == 0:
            self.q = self.optimistic_q()
        q = self.q[stage, state]
        return np.flatnonzero(q >= q.max() - 1e-13 * self.task.horizon**2)[0]

    def observe(self, stage, state, action, reward, successor, ended):
        stages = slice(None) if self.shared_estimates else stage
        reward = (reward - self.low) / (self.high - self.low)
        self.moves[stages, state, action, -1 if ended else successor] += 1
        self.sums[stages, state, action] += reward
        self.squares[stages, state, action] += reward**2
        self.played.append((stage, state, action))

    def optimistic_q(self):
        H, visits = self.task.horizon, self.moves.sum(axis=-1)
        n = np.maximum(visits, 1)
        means = self.sums / n
        P = self.P if self.known_transitions else self.moves / n[..., None]
        width = max(1, 2 * self.sigma) if self.known_transitions else H
        bonus = width * np.sqrt(self.level / (2 * n))
        q, values = np.empty(n.shape), np.zeros(self.task.n_states + 1)
        for h in reversed(range(H)):
            ahead = P[h] @ values
            if self.bonus == "bernstein":
                variance, reach = np.maximum(self.squares[h] / n[h] - means[h] ** 2, 0), 1
                if not self.known_transitions:
                    variance += (P[h] * (values - ahead[..., None]) ** 2).sum(axis=-1)
                    reach = H - h
                bonus[h] = np.sqrt(2 * variance * self.level / n[h])
                bonus[h] += 7 * reach * self.level / (3 * n[h])
            seen = means[h] + ahead + np.minimum(self.scale * bonus[h], H)
            q[h] = np.where(self.task.available[h], np.where(visits[h] > 0, seen, H), -np.inf)
            idle = -self.low / (self.high - self.low) * (H - h)
            values = np.append(
                np.where(self.task.available[h].any(axis=1), q[h].max(axis=1), 0), idle
            )
        return q
