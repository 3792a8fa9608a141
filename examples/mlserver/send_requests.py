"""Send payments to the running server, 20 at a time. Half way through, some start to come from kiosks."""

import json
import sys
from urllib.request import Request, urlopen

from mlserver.codecs import PandasCodec
from payments import payments

server = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080"

for number in range(1, 21):
    rows = payments(20, seed=number)
    if number > 10:
        rows.loc[:2, "channel"] = "kiosk"
    rows = rows.astype({"channel": object})  # PandasCodec does not know the text type of pandas 3.
    body = PandasCodec.encode_request(rows, use_bytes=False).model_dump() | {"id": f"request-{number}"}
    request = Request(
        f"{server}/v2/models/payments/infer", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(request) as response:
        outputs = {output["name"]: output["data"] for output in json.load(response)["outputs"]}
    if outputs["n_tested"][0]:
        print(f"After request {number}: {outputs['summary'][0]}")
        for finding in map(json.loads, outputs["findings"]):
            print(f"For example, row {finding['request_row']} of {finding['request_id']}: {finding['row']}")
