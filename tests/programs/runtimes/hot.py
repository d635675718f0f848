"""Does known work on marked lines. The argument is seconds of CPU time."""

import sys
import threading
import time

kept = []


def spin():
    x = 1
    for i in range(2000):
        x = pow(x + i, 65537, 2**127 - 1)  # HOT


def allocate():
    for _ in range(16):
        kept.append(bytes(1 << 20))  # ALLOCATES


def fail():
    raise KeyError("on purpose")  # THROWS


def wait(lock, has_begun):
    has_begun.set()
    with lock:  # WAITS
        pass


def main():
    allocate()
    for _ in range(5):
        try:
            fail()
        except KeyError:
            pass
    lock, has_begun = threading.Lock(), threading.Event()
    with lock:
        waiter = threading.Thread(target=wait, args=(lock, has_begun))
        waiter.start()
        has_begun.wait()
        time.sleep(0.5)  # SLEEPS
    waiter.join()
    del kept[4:]
    start = time.thread_time_ns()
    print("ready", flush=True)
    while time.thread_time_ns() - start < float(sys.argv[1]) * 1e9:
        spin()
    print("spun", time.thread_time_ns() - start)


main()
