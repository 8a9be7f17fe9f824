"""Celery with Redis as broker and result backend.

Usage: python3 queues.py URI, or for a crash: queues.py URI load, then queues.py URI recover LINES...
The load prints queued:N and done:N as the server acknowledges them, until it is killed.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import time

from celery import Celery, chain, chord, group

if __name__ == "__main__":
    os.environ["CELERY_BROKER_URL"], os.environ["CELERY_RESULT_BACKEND"] = sys.argv[1] + "/0", sys.argv[1] + "/1"

app = Celery("queues")


@app.task
def multiply(a, b):
    return a * b


@app.task
def total(numbers):
    return sum(numbers)


@app.task
def clock():
    return time.time()


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0)
    return self.request.retries


@app.task
def broken():
    raise ValueError("out of paper")


@contextlib.contextmanager
def worker(*options):
    command = [sys.executable, "-m", "celery", "--app", "queues", "worker", *options]
    process = subprocess.Popen(command, cwd=sys.path[0], stdout=sys.stderr)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def features():
    # Queued before any worker runs.
    chained = chain(multiply.s(2, 3), multiply.s(7))()
    squares = chord(multiply.s(i, i) for i in range(20))(total.s())
    retried, failed = flaky.delay(), broken.delay()
    with worker():
        assert chained.get(timeout=60) == 42
        began = time.time()
        later = clock.apply_async(countdown=0.5)
        assert squares.get(timeout=60) == 2470
        assert retried.get(timeout=60) == 2
        assert repr(failed.get(timeout=60, propagate=False)) == "ValueError('out of paper')"
        assert group(multiply.s(i, 2) for i in range(50))().get(timeout=60) == list(range(0, 100, 2))
        assert later.get(timeout=60) >= began + 0.5
        assert [list(reply.values()) for reply in app.control.ping(limit=1, timeout=60)] == [[{"ok": "pong"}]]
    print("passed")


def load():
    # The backlog has no worker. Celery itself loses a job whose BRPOP is cut off, on any server.
    with worker("--without-mingle"):
        for n in itertools.count():
            running = multiply.apply_async((n, n), task_id=f"done:{n}")
            multiply.apply_async((n, n), task_id=f"queued:{n}", queue="backlog")
            os.write(1, f"queued:{n}\n".encode())
            running.get(timeout=60)
            os.write(1, f"done:{n}\n".encode())


def recover():
    squares = {line: int(line.split(":")[1]) ** 2 for line in sys.argv[3:]}
    for line, square in squares.items():
        assert not line.startswith("done") or app.AsyncResult(line).result == square, line
    with worker("--without-mingle", "--queues", "backlog"):
        for line, square in squares.items():
            assert app.AsyncResult(line).get(timeout=60) == square, line
    print("passed")


if __name__ == "__main__":
    {"load": load, "recover": recover}[sys.argv[2]]() if len(sys.argv) > 2 else features()
