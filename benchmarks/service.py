"""The service beside the library call, and under a minute's load."""

import json
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import httpx
import psutil
from common import add_row, fitted, start_table, timed

import ifonly

CASES, CLIENTS, SECONDS = 60, 32, 60


def measure(explainer, cases, client, process):
    def ask(number):
        return client.post("/v1/explain", json={"cases": [cases[number]], "desired": "good"})

    explainer.explain(cases[0], "good")
    alone, over_http, in_library = [], [], []
    for number, case in enumerate(cases):
        reply, seconds = timed(lambda number=number: ask(number))
        alone.append(reply.json())
        over_http.append(1e3 * seconds)
        in_library.append(1e3 * timed(lambda case=case: explainer.explain(case, "good"))[1])
    times = median(over_http), median(in_library)
    start_table("service", "One explanation", "Over HTTP, ms", "Library call, ms", "Ratio")
    add_row(f"Median of {CASES} cases", *map(round, times), f"{times[0] / times[1]:.2f}")

    def keep_asking(number):
        outcomes = Counter()
        while monotonic() < end:
            number = (number + 1) % len(cases)
            reply = ask(number)
            differs = reply.status_code == 200 and reply.json() != alone[number]
            outcomes["another answer" if differs else reply.status_code] += 1
            sleep(float(reply.headers.get("Retry-After", 0)))
        return outcomes

    end, memory = monotonic() + SECONDS, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = pool.map(keep_asking, range(CLIENTS))
        for _ in range(4):
            sleep(SECONDS / 4)
            memory.append(f"{process.memory_info().rss / 2**20:.0f}")
        print(f"\n{CLIENTS} clients for {SECONDS} s: {dict(sum(clients, Counter()))}.")
    print(f"Memory after each quarter: {', '.join(memory)} MB.")


def main():
    explainer, table = fitted("german_credit", 0, 0), ifonly.datasets.load("german_credit")
    declined = table[explainer.predict(table)["prediction"] == "bad"].head(CASES)
    cases = json.loads(declined.to_json(orient="records"))
    with TemporaryDirectory() as folder, (log := Path(folder) / "log").open("w") as errors:
        explainer.save(file := Path(folder) / "model.ifonly")
        command = [sys.executable, "-m", "ifonly", "serve", file, "--port", "0"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        try:
            while not (ready := re.search(r"Ready at (\S+)", log.read_text())):
                assert process.poll() is None, log.read_text()
                sleep(0.1)
            with httpx.Client(base_url=ready[1], timeout=60) as client:
                measure(explainer, cases, client, process)
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
