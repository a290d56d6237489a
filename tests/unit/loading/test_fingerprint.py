import gc
import time
from concurrent.futures import ThreadPoolExecutor

from acebench.loading.fingerprint import names_in


def test_threads_can_read_plugin_files_at_once():
    """Python 3.11.7 fails if threads at different depths take turns inside `ast.parse`."""
    source = b"import helper\n" * 2000

    def read(depth):
        return read(depth - 1) if depth else set(names_in(source))

    def let_another_thread_run(phase, info):
        time.sleep(0.001)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(read, range(0, 80, 10)))
    finally:
        gc.callbacks.remove(let_another_thread_run)
    assert found == [{"helper"}] * 8
