"""Celery with MongoDB as broker and result backend. Usage: python3 tasks.py URI"""

import os
import subprocess
import sys

from celery import Celery, chain, chord

if __name__ == "__main__":
    os.environ["CELERY_BROKER_URL"] = os.environ["CELERY_RESULT_BACKEND"] = sys.argv[1]

app = Celery("tasks")


@app.task
def multiply(a, b):
    return a * b


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0)
    return self.request.retries


@app.task
def broken():
    raise ValueError("out of paper")


def main():
    # Queued before any worker runs.
    chained = chain(multiply.s(2, 3), multiply.s(7))()
    squares = chord(multiply.s(i, i) for i in range(10))(total.s())
    retried, failed = flaky.delay(), broken.delay()

    worker = subprocess.Popen([sys.executable, "-m", "celery", "--app", "tasks", "worker"], cwd=sys.path[0], stdout=sys.stderr)
    try:
        assert chained.get(timeout=60) == 42
        assert squares.get(timeout=60) == 285
        assert retried.get(timeout=60) == 2
        assert repr(failed.get(timeout=60, propagate=False)) == "ValueError('out of paper')"
    finally:
        worker.terminate()
        worker.wait()
    print("passed")


if __name__ == "__main__":
    main()
