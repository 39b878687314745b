"""Compares SAE's graph edges from rules with those from en_core_web_sm: `python -m benchmarks.mentions`."""

from zoo.tasks.scoring import overlap

from zoo.data.sources import Source
from zoo.models.sae.features import SAEFeaturiser
from zoo.models.sae.graph import RELATIONS
from zoo.models.sae.module import SAE
from zoo.training import assemble


def main() -> None:
    model = SAE(assemble.for_training(assemble.Request("sae", preset="small")).model)
    records = list(Source(model.task, "hotpotqa").split("dev").records(model.task, {}, labelled=True))
    edges = []
    for annotator in ("rules", "en_core_web_sm"):
        settings = model.settings.model_copy(update={"annotator": annotator})
        featuriser = SAEFeaturiser(settings, model.ranker.encoder, model.reader.encoder)
        readings = featuriser.readings(records, [record.gold() for record in records])
        edges.append(
            [(*edge, number) for number, item in enumerate(readings) for edge in item["edges"].reshape(-1, 3).tolist()]
        )
    for relation, name in enumerate(RELATIONS):
        found = overlap(*([edge for edge in side if edge[0] == relation] for side in edges))
        print(f"{name}: precision {found.precision:.2f}, recall {found.recall:.2f}, F1 {found.f1:.2f}")


if __name__ == "__main__":
    main()
