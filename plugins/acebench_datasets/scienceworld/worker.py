"""The script of ScienceWorld's `acebench.Engine`. Each worker has one JVM, with one world.

It calls the simulator as the package's own wrapper does. That wrapper is not used, since it opens
two ports to every local user, and lists all valid actions at each step.
"""

import os
import signal
from pathlib import Path
from typing import Any

from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from py4j.protocol import Py4JError, Py4JJavaError

SIMPLIFICATIONS = "easy"
_JAVA_OPTIONS = [
    # Sets of objects are walked in the order of their hashes, which must not vary between runs.
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:hashCode=2",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",  # or the simulator would catch that, and fail the task
    "-Xms32m",
    "-Xmx256m",
    "-Djava.net.preferIPv4Stack=true",
]


class Jobs:
    def launch(self, java: str, jar: str, py4j_jar: str) -> None:
        with open("java.log", "w") as log:
            try:
                port, token, self._jvm = launch_gateway(
                    port=int(os.environ["PORT"]),
                    jarpath=py4j_jar,
                    classpath=jar,
                    java_path=java,
                    javaopts=_JAVA_OPTIONS,
                    redirect_stderr=log,
                    enable_auth=True,
                    return_proc=True,
                )
            except ValueError as error:  # it printed no port
                printed = Path("java.log").read_text(errors="replace").strip()
                raise RuntimeError(f"{java} did not start: {printed or error!s:.300}") from None
        self._gateway = JavaGateway(
            gateway_parameters=GatewayParameters(port=port, auth_token=token)
        )
        java_io = self._gateway.jvm.java.io
        nowhere = java_io.PrintStream(java_io.FileOutputStream(os.devnull))
        self._gateway.jvm.System.setOut(nowhere)  # it prints thousands of lines a step
        self._world = self._gateway.jvm.scienceworld.runtime.pythonapi.PythonInterface()

    def ping(self) -> None:
        self._world.getScore()

    def variations(self, kind: str, split: str) -> list[int]:
        getattr(self._world, "taskStr_$eq")(kind)  # Scala's setter, which spares loading a world
        return list(getattr(self._world, f"getVariations{split.title()}")())

    def start(self, kind: str, variation: int) -> dict[str, Any]:
        if error := self._world.load(kind, variation, SIMPLIFICATIONS, False):
            raise RuntimeError(error)
        return self.step("look around") | {"task": self._world.getTaskDescription()}

    def step(self, command: str) -> dict[str, Any]:
        """A JVM that was killed takes its worker with it, so that no command is blamed."""
        try:
            return self._step(command)
        except Py4JError as error:
            if not isinstance(error, Py4JJavaError) and self._jvm.wait() == -signal.SIGKILL:
                signal.raise_signal(signal.SIGKILL)
            raise

    def _step(self, command: str) -> dict[str, Any]:
        """`points` are out of 100, and are negative once the task has failed."""
        world = self._world
        text = world.step(command)
        simulator = world.agentInterface().get()
        if simulator.isInErrorState():  # it would score its own crash as the agent's failure
            raise RuntimeError(simulator.getErrorStateMessage())
        points = round(100 * world.getScore())
        is_done = world.getCompleted() or points < 0
        goals = world.getGoalProgressStr()
        return {"text": text, "points": points, "done": is_done, "goals": goals}
