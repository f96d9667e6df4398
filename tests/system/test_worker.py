import subprocess
import sys


def test_blocked_job_does_not_prevent_process_exit():
    script = (
        "import threading; from barkpad.worker import Worker\n"
        "worker = Worker(); worker.submit(threading.Event().wait); worker.close(); print('closed')"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=30) == b"closed\n"
