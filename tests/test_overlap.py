"""Many different requests at once, on snapshots whose derived data nobody has made yet."""

import random

from support.samples import Place, Sample, write_session

VIEWS = ["profile/functions", "profile/callTree", "profile/bottomUp", "profile/flameGraph", "profile/hotFiles",
         "profile/hotLines", "profile/callersCallees", "timeline/get", "session/summary", "session/compare",
         "session/compareFlameGraph", "textDocument/codeLens"]


def test_overlapping_views_agree_while_sessions_open_and_close(client, tmp_path):
    rng, source = random.Random(1), tmp_path / "a.c"
    source.write_text("".join(f"line {n}\n" for n in range(50)))
    samples = [Sample([Place(f"f{n}", source if n % 2 else "/usr/include/b.h", n + 1)
                       for n in rng.choices(range(40), k=6)], 1, time) for time in range(2000)]
    folder = write_session(tmp_path / "session", samples, tmp_path)
    client.check = False
    for _ in range(10):
        session = client.open(folder)
        params = {"session": session, "baseline": session, "candidate": session, "widthPx": 200, "buckets": 10,
                  "function": "f3", "file": source, "textDocument": {"uri": source.as_uri()}}
        ids = [client.send(rng.choice(VIEWS), filter={"justMyCode": rng.random() < 0.5}, **params) for _ in range(60)]
        client.notify("textDocument/didOpen", textDocument={"uri": source.as_uri(), "text": "line 3\n"})
        ids += [client.send("session/close", session=session), client.send("profile/functions", **params)]
        for reply in map(client.reply, ids):
            if "error" in reply:
                assert reply["error"]["data"]["kind"] == "unknownSession"
            elif isinstance(reply["result"], dict):
                assert reply["result"].get("total", 2000) == 2000
