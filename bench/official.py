"""Runs the official gepa package for official.mjs, which plays the models over stdin and stdout."""

import json
import sys
from types import SimpleNamespace

from gepa import EvaluationBatch, optimize


def exchange(kind, value=None):
    sys.stdout.write(json.dumps([kind, value]) + "\n")
    sys.stdout.flush()
    return json.loads(sys.stdin.readline() or sys.exit())


def evaluate(rows, candidate, capture_traces=False):
    grades = exchange("score", {"text": candidate["text"], "rows": rows})
    shown = [grade.get("shown", grade) for grade in grades]
    return EvaluationBatch(outputs=grades, scores=[grade["score"] for grade in grades], trajectories=shown)


adapter = SimpleNamespace(
    evaluate=evaluate,
    make_reflective_dataset=lambda candidate, batch, names: {"text": batch.trajectories},
    propose_new_texts=None,
)

task = exchange("ready")
while True:
    result = optimize(
        seed_candidate={"text": task["seedText"]},
        trainset=task["trainset"],
        valset=task["valset"],
        seed=task["seed"],
        adapter=adapter,
        reflection_lm=lambda prompt: exchange("rewrite", prompt),
        stop_callbacks=lambda state: exchange("spent"),
        logger=SimpleNamespace(log=lambda message: None),
    )
    means = result.val_aggregate_scores
    task = exchange("done", {"text": result.best_candidate["text"], "claimed": max(means) - means[0]})
