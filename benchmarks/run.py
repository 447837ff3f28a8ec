"""Runs the benchmarks, and prints their tables as Markdown."""

import argparse
import platform
import tempfile
from pathlib import Path

import features
import live
import methods
import paper
import peers
import pictures
import richer
import scale
import sweep

import knowtrace as kt
from knowtrace.kernels.threads import thread_count

PARTS = {
    "peers": peers.against_peers,
    "start-up": peers.start_up,
    "methods": methods.methods,
    "spectral": methods.spectral_against_em,
    "analyses": features.analyses,
    "reading": features.reading,
    "richer": richer.richer_models,
    "variants": richer.variants,
    "tracer": live.tracer,
    "service": live.service,
    "report": pictures.report,
    "large": scale.against_hmm_scalable,
    "huge": scale.hundred_million,
    "threads": scale.threads,
    "sweep": sweep.sweep,
    "paper": paper.experiment,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with LOG/train.csv and LOG/test.csv")
    parser.add_argument("--pybkt", type=Path, help="the Python of an environment that has pyBKT's C++ build")
    parser.add_argument("--hmm-scalable", type=Path, help="hmm-scalable's trainhmm program")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run just these parts")
    settings = parser.parse_args()
    print(f"knowtrace {kt.__version__}, Python {platform.python_version()}, {thread_count()} threads")
    with tempfile.TemporaryDirectory() as scratch:
        settings.scratch = Path(scratch)
        for part in settings.only:
            PARTS[part](settings)
