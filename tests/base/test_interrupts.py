import subprocess
import sys

# The kernel raises the signal itself, so that it arrives while compiled code is running.
SCRIPT = """
import ctypes, signal, time, numba, numpy as np
from lbopt.base.interrupts import interruptible

send = getattr(ctypes.CDLL(None), "raise")
send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int

@numba.njit
def work(number):
    send(number)
    return np.zeros(2), np.ones(2)

work(0)  # compiles, and sends nothing
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with interruptible():
        work(int(signal.SIGINT))
        for _ in range(3000):
            time.sleep(0.01)
except KeyboardInterrupt:
    print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout == "interrupted True\n", done.stderr
