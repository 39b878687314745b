"""Compares SAE's graph edges from rules with those from en_core_web_sm: `python -m benchmarks.mentions`."""

import zoo
from zoo.datasets.scoring import overlap
from zoo.models.sae.features import SAEFeaturiser
from zoo.models.sae.graph import RELATIONS


def main() -> None:
    model, data = zoo.SAE("small"), zoo.DataModule("hotpotqa")
    data.open(model, "validate")
    records = data.evaluation[0].records()
    edges = []
    for annotator in ("rules", "en_core_web_sm"):
        settings = model.settings.model_copy(update={"annotator": annotator})
        featuriser = SAEFeaturiser(settings, model.network.ranker.encoder, model.network.reader.encoder)
        readings = featuriser.readings(records, [record.gold() for record in records])
        edges.append(
            [(*edge, number) for number, item in enumerate(readings) for edge in item["edges"].reshape(-1, 3).tolist()]
        )
    for relation, name in enumerate(RELATIONS):
        found = overlap(*([edge for edge in side if edge[0] == relation] for side in edges))
        print(f"{name}: precision {found.precision:.2f}, recall {found.recall:.2f}, F1 {found.f1:.2f}")


if __name__ == "__main__":
    main()
