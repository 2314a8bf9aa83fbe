"""Both jobs, on data that are simulated on the spot."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import unweave
from unweave.cli.output import Destination, Overwrite
from unweave.cli.terminal import progress_bars, say
from unweave.io.folder import check_folder


def demo(*, output: Destination = Path("unweave-demo"), overwrite: Overwrite = False) -> None:
    """Run both jobs on simulated data, and say how well they did.

    Parameters
    ----------
    output
        The folder for the data and the results.
    """
    check_folder(output, overwrite=overwrite)
    simulate = unweave.simulate
    jobs: dict[str, tuple[str, Callable[..., Any], str, Callable[..., Any]]] = {
        "Who regulates whom?": ("screen", simulate.perturb_seq, "network", unweave.infer_network),
        "What hidden sources drive these data?": ("mixtures", simulate.mixtures, "sources", unweave.find_sources),
    }
    for question, (data_name, make, result_name, solve) in jobs.items():
        say(question)
        with progress_bars():
            simulated = make()
            result = solve(simulated.data)
            unweave.save(simulated, output / data_name, overwrite=overwrite)
            unweave.save(result, output / result_name, overwrite=overwrite)
        lines = [
            f"{simulated!r} They are in '{output / data_name}'.",
            f"Found {result.headline()}",
            *repr(unweave.score_result(result, simulated)).splitlines(),
            f"Open '{output / result_name / 'report.html'}'.\n",
        ]
        say("\n".join(f"  {line}" for line in lines))
