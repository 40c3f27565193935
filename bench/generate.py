"""Times the generate example beside llama.cpp, PyTorch and the memory's read bandwidth.

Each timing is a process of its own, and they take turns. llama.cpp's figure is its best over the files given for a
width, with and without flash attention. The peers warm up first, and ours does not.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from reports.report import format_verdict
from reports.targets import Verdict, speedup_verdict
from runner.other_load import DISTURBING_CORES, OtherLoad

WIDTHS, PROMPT_TOKENS, DECODED_TOKENS = (16, 8, 4), 256, 128
BANDWIDTH_TARGET, MEMORY_TARGET = 0.8, 1.25
PROMPT = " one two three four" * (PROMPT_TOKENS // 4)
COLUMNS = ["bits", "ms a token", "llama.cpp", "speed", "of bandwidth", "prompt, ms", "llama.cpp", "PyTorch", "speed"]
COLUMNS += ["peak MiB", "of weights and cache", "spread"]

# Each round's figure, by its subject, its width, and which of a peer's variants gave it.
Samples = defaultdict[tuple[str, int, str], list[float]]


class BenchError(Exception):
    pass


def run(command: list[object], threads: int) -> tuple[str, str, int]:
    """Gives the output, the errors and the peak resident bytes."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        environment = os.environ | {"NDE_THREADS": str(threads)}
        with subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment) as child:
            _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status:
            raise BenchError(f"{command[0]} failed: {errors.read()[-2000:]}")
        return output.read(), errors.read(), usage.ru_maxrss * 1024


def time_ours(options: argparse.Namespace, bits: int, samples: Samples) -> list[str]:
    """Gives the prompt's tokens, and the one that follows."""
    command = [options.build / "examples/generate", options.model, "--bits", bits]
    command += ["--raw", "--ids", "--stats", "--ignore-end", "--max-tokens"]
    _, stats, peak = run([*command, DECODED_TOKENS + 1, "The"], options.threads)
    *_, count, milliseconds, weights, cache = map(float, re.findall(r"[\d.]+", stats))
    samples["token", bits, ""].append(milliseconds / count)
    samples["read", bits, ""].append(weights + cache / 2)  # for the average token
    samples["memory", bits, ""].append(peak / (weights + cache))

    ids, stats, peak = run([*command, 1, PROMPT], options.threads)
    count, milliseconds, *_, weights, cache = map(float, re.findall(r"[\d.]+", stats))
    if count != PROMPT_TOKENS:
        raise BenchError(f"the prompt has {count:.0f} tokens in this model, not {PROMPT_TOKENS}")
    samples["prompt", bits, ""].append(milliseconds)
    samples["peak", bits, ""].append(peak)
    samples["memory", bits, "prompt"].append(peak / (weights + cache))
    return ids.split()


def time_llama_cpp(options: argparse.Namespace, bits: int, samples: Samples) -> None:
    for file in getattr(options, f"gguf_{bits}"):
        command = [options.llama_bench, "-m", file, "-t", options.threads, "-p", PROMPT_TOKENS, "-n", DECODED_TOKENS]
        for test in json.loads(run([*command, "-fa", "0,1", "-r", 1, "-o", "json"], options.threads)[0]):
            subject = "llama.cpp token" if test["n_gen"] else "llama.cpp prompt"
            samples[subject, bits, f"{file} {test['flash_attn']}"].append(test["avg_ns"] / 1e6 / (test["n_gen"] or 1))


def measure(options: argparse.Namespace) -> Samples:
    samples: Samples = defaultdict(list)
    for _ in range(options.rounds):
        command = [options.build / "bench/bench", "--read-bandwidth", options.threads]
        samples["bandwidth", 0, ""].append(float(run(command, options.threads)[0]))
        tokens = {}
        for bits in WIDTHS:
            tokens[bits] = time_ours(options, bits, samples)
            time_llama_cpp(options, bits, samples)
        command = [sys.executable, Path(__file__).with_name("generate_peer.py"), options.model, options.threads]
        seconds, expected = run([*command, *tokens[16][:-1]], options.threads)[0].split()
        samples["PyTorch", 0, ""].append(float(seconds) * 1e3)
        for bits, ids in tokens.items():
            if ids[-1] != expected:
                raise BenchError(f"at {bits} bits the next token is {ids[-1]}, but PyTorch's is {expected}")
    return samples


def medians(samples: Samples, subject: str, bits: int = 0) -> list[float]:
    return [statistics.median(values) for key, values in samples.items() if key[:2] == (subject, bits)]


def report_width(samples: Samples, bits: int) -> tuple[list[str], list[Verdict]]:
    token, prompt, read, peak = (medians(samples, name, bits)[0] for name in ("token", "prompt", "read", "peak"))
    their_token, their_prompt = (min(medians(samples, f"llama.cpp {n}", bits), default=0) for n in ("token", "prompt"))
    pytorch, memory = medians(samples, "PyTorch")[0], max(medians(samples, "memory", bits))
    share = read / (token / 1e3) / medians(samples, "bandwidth")[0]
    token_speed, prompt_speed = their_token / token, min(their_prompt or pytorch, pytorch) / prompt
    rounds = samples["token", bits, ""]
    cells = [str(bits), f"{token:.2f}", *([f"{their_token:.2f}", f"{token_speed:.2f}x"] if their_token else ["", ""])]
    cells += [f"{share:.0%}", f"{prompt:.0f}", f"{their_prompt:.0f}" if their_prompt else "", f"{pytorch:.0f}"]
    cells += [f"{prompt_speed:.2f}x", f"{peak / 2**20:.0f}", f"{memory:.2f}x"]
    cells += [f"{(max(rounds) - min(rounds)) / token:.0%}"]
    verdicts = [
        speedup_verdict(f"{bits} bits, decoding against llama.cpp", token_speed or None, 1),
        speedup_verdict(f"{bits} bits, the prompt against both peers", prompt_speed if their_prompt else None, 1),
        Verdict(
            target=f"{bits} bits, memory within {MEMORY_TARGET}x",
            measured=f"{memory:.2f}x",
            met=memory <= MEMORY_TARGET,
        ),
    ]
    if bits == WIDTHS[0]:
        target = f"{bits} bits, decoding at {BANDWIDTH_TARGET:.0%} of the read bandwidth"
        verdicts.insert(0, Verdict(target=target, measured=f"{share:.0%}", met=share >= BANDWIDTH_TARGET))
    return cells, verdicts


def print_report(samples: Samples, options: argparse.Namespace) -> None:
    bandwidth = medians(samples, "bandwidth")[0]
    print(f"\nread bandwidth: {bandwidth / 1e9:.1f} GB/s; threads: {options.threads}; rounds: {options.rounds}\n")
    reports = [report_width(samples, bits) for bits in WIDTHS]
    for cells in [COLUMNS, ["-" * (len(title) - 1) + ":" for title in COLUMNS], *(cells for cells, _ in reports)]:
        print("|", " | ".join(cell.rjust(len(title)) for cell, title in zip(cells, COLUMNS, strict=True)), "|")
    print("", *(format_verdict(verdict) for _, verdicts in reports for verdict in verdicts), sep="\n")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", metavar="FOLDER", type=Path, default=Path("build"))
    parser.add_argument("--model", metavar="FOLDER", help="with HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-bench", metavar="PROGRAM", help="of llama.cpp, built for this processor")
    for bits, kinds in zip(WIDTHS, ["F16 and BF16", "Q8_0", "Q4_0"], strict=True):
        parser.add_argument(f"--gguf-{bits}", metavar="FILE", nargs="+", default=[], help=f"the model as {kinds}")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="the median of N rounds (default: 5)")
    parser.add_argument("--threads", metavar="N", type=int, default=2, help="for each program (default: 2)")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if bool(options.llama_bench) != any(getattr(options, f"gguf_{bits}") for bits in WIDTHS):
        parser.error("--llama-bench and the GGUF files go together")
    return options


def main() -> None:
    options = parse_options()
    if not options.model:
        print('generate is skipped: name its model with GENERATE_BENCH_ARGS="--model FOLDER".')
        return
    load = OtherLoad([])
    try:
        print_report(measure(options), options)
    except (OSError, BenchError) as error:
        sys.exit(f"bench: {error}")
    if load.cores() > DISTURBING_CORES:
        print("\nOther programs were running, so do not trust these figures.")


if __name__ == "__main__":
    main()
