"""A real MLServer on loopback, and V2 requests. Importing this skips a test module if MLServer is absent."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("mlserver")

import requests
from mlserver.codecs import NumpyCodec, PandasCodec, StringCodec
from mlserver.types import InferenceRequest, RequestInput
from prometheus_client.parser import text_string_to_metric_families


def body(rows, request_id="request"):
    """The JSON that MLServer's own client would send."""
    if isinstance(rows, dict):
        return rows
    if isinstance(rows, pd.DataFrame):
        times = rows.select_dtypes("datetime")  # V2 has no type for them.
        rows = rows.assign(**{name: times[name].dt.strftime("%Y-%m-%dT%H:%M:%S.%f") for name in times})
        gappy = [name for name in rows if rows[name].dtype == object and rows[name].isna().any()]
        request = PandasCodec.encode_request(rows.drop(columns=gappy), use_bytes=False)
        for name in gappy:  # MLServer's client fails on text with gaps.
            request.inputs.append(RequestInput(**tensor(rows[name].tolist(), [len(rows)], "BYTES", name)))
    elif isinstance(rows, np.ndarray):
        request = InferenceRequest(inputs=[NumpyCodec.encode_input("rows", rows)])
    else:
        request = InferenceRequest(inputs=[StringCodec.encode_input("rows", rows, use_bytes=False)])
    return request.model_dump() | {"id": request_id}


def tensor(data, shape, datatype="FP64", name="rows"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def outputs_of(response):
    outputs = {output["name"]: output["data"] for output in response["outputs"]}
    return outputs | {name: list(map(json.loads, outputs.get(name, []))) for name in ("findings", "landmarks")}


def model_settings(name, **extra):
    parameters = {"uri": "detector.mlw", "extra": extra}
    return {"name": name, "implementation": "mlw_mlserver.DriftRuntime", "parameters": parameters}


class Server(NamedTuple):
    ports: dict
    process: subprocess.Popen

    @property
    def url(self):
        return f"http://127.0.0.1:{self.ports['HTTP']}"

    def post(self, model, rows, request_id="request"):
        return requests.post(f"{self.url}/v2/models/{model}/infer", json=body(rows, request_id), timeout=300)

    def metrics(self, model):
        text = requests.get(f"http://127.0.0.1:{self.ports['METRICS']}/metrics", timeout=60).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {
            " ".join([name, *(labels[key] for key in ("column", "region", "sample") if key in labels)]): value
            for name, labels, value, *_ in samples
            if labels.get("monitor") == model
        }

    def is_ready(self, model):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/v2/models/{model}/ready", timeout=60).ok
        return False


@contextmanager
def serving(folder, models, cwd, workers=1):
    """Runs ``mlserver start``, and ends it as a power cut would."""
    with ExitStack() as stack:
        listeners = {
            name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in ("HTTP", "GRPC", "METRICS")
        }
        ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    environment = {f"MLSERVER_{name}_PORT": str(port) for name, port in ports.items()}
    environment |= {"MLSERVER_HOST": "127.0.0.1", "MLSERVER_PARALLEL_WORKERS": str(workers)}
    command, log = [Path(sys.executable).with_name("mlserver"), "start", folder], cwd / "mlserver.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            command, cwd=cwd, env=os.environ | environment, stdout=file, stderr=file, start_new_session=True
        )
    try:
        server, deadline = Server(ports, process), time.monotonic() + 300
        while not all(map(server.is_ready, models)):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
