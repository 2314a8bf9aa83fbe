"""The command line. It imports no numerical library until a command runs."""

import gc
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from unweave import InputError, __version__
from unweave.cli import demo, inspect, networks, results, screens, simulate, sources
from unweave.cli.signals import INTERRUPTED, stop_on_signals
from unweave.cli.terminal import say
from unweave.messages import shortened

BAD_INPUT, BAD_USAGE = 1, 2
_LONGEST_MESSAGE = 1200

app = App(
    name="unweave",
    help="Who regulates whom, and what hidden sources drive these data.",
    help_epilogue="Exit codes: 0 done, 1 unusable input, 2 wrong usage, 130 interrupted.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: dict[str, Callable[..., object]] = {
    "demo": demo.demo,
    "inspect": inspect.inspect,
    "effects": screens.effects,
    "network": networks.network,
    "programs": networks.programs,
    "predict": networks.predict,
    "plan": networks.plan,
    "sources": sources.sources,
    "transform": sources.transform,
    "sweep": sources.sweep,
    "check-prior": sources.check_prior,
    "simulate": simulate.app,
    "score": results.score,
    "report": results.report,
    "export": results.export,
}
for place, (name, command) in enumerate(_COMMANDS.items()):
    app.command(command, name=name)
    app[name].sort_key = place


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        return BAD_USAGE
    except InputError as error:
        lines = [*getattr(error, "__notes__", ()), f"Error: {error}"]
        say("\n".join(shortened(line, _LONGEST_MESSAGE) for line in lines), sys.stderr)
        return BAD_INPUT
    except MemoryError:
        say("Error: the job does not fit in this machine's memory. Nothing was written.", sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted.", sys.stderr)
        return INTERRUPTED
    return 0


def main() -> None:
    stop_on_signals()
    if not sys.warnoptions:  # libraries speak to programmers; what a user must know is among the result's warnings
        warnings.simplefilter("ignore")
    if not any(word.startswith("--scheduler") for word in sys.argv):
        sys.modules["dask"] = None  # type: ignore[assignment]  # anndata would import it, for a tenth of a short run
    gc.set_threshold(1_000_000)  # imports and the exit would spend a tenth of a short run in looking for cycles
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
