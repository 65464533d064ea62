"""Time rlberry's UCBVI. `learners_speed` runs this file in an interpreter that has rlberry.

Reads a model as JSON on standard input, and prints the episodes per CPU second as JSON.
"""

import json
import sys
import time

import numpy as np
from rlberry.envs import FiniteMDP
from rlberry_scool.agents import UCBVIAgent

EPISODES, REPEATS = 2000, 3


def pace(model, stage_dependent):
    env = FiniteMDP(np.array(model["R"]), np.array(model["P"]))
    agent = UCBVIAgent(env, horizon=model["horizon"], stage_dependent=stage_dependent, seeder=0)
    # Without its logging and after its compilation, which favours it.
    agent.set_writer(None)
    agent.fit(10)
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        agent.fit(EPISODES)
        seconds.append(time.process_time() - start)
    return EPISODES / min(seconds)


if __name__ == "__main__":
    model = json.load(sys.stdin)
    print(json.dumps({"separate": pace(model, True), "shared": pace(model, False)}))
