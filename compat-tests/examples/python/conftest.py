"""One Klamm cluster for the whole test run. `klamm` must be on the PATH."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

SEED = Path(__file__).parent.parent / "seed.yaml"


@dataclass
class Klamm:
    bootstrap_servers: str
    url: str

    def dev(self, control: str, **fields: object) -> dict[str, object]:
        """Run a control, and return once its effect can be seen."""
        body = json.dumps(fields).encode()
        try:
            with urlopen(f"{self.url}/api/dev/{control}", body) as answer:
                return json.load(answer)
        except HTTPError as refusal:
            pytest.fail(f"{control}: {json.load(refusal)['error']}")


@pytest.fixture(scope="session")
def klamm() -> Iterator[Klamm]:
    command = ["klamm", "serve", "--dev", "--ephemeral", "--brokers", "3", "--json"]
    command += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--seed", str(SEED)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            line = process.stdout.readline()  # It comes when the cluster is ready.
            assert line, "klamm did not start; its stderr says why"
            ready = json.loads(line)
            yield Klamm(ready["bootstrap_servers"], ready["url"])
        finally:
            process.terminate()
