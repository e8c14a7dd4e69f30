"""KGAE assembled (the paper's Figure 1), its losses and its stages of training (Section 3.3).

Where the paper is silent, these choices have no setting: the Transformers are pre-norm, attention
has biases and an output layer, Eq. 7 joins along the width, Eq. 8 is a mean over tokens, and a
report is pooled without Lin et al.'s penalty.

Shapes: B batch, K graph nodes, N vectors of an image or report, D width, C labels.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn

from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.interface.method import DecoderMethod
from medcycle.model.kgae import data
from medcycle.model.kgae.config import KgaeConfig
from medcycle.model.kgae.modules import GraphEmbedding, KnowledgeBank, StructuredPooling, mapping
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.decoder import Decoder
from medcycle.model.networks.layers import Attention, Encoder, WordEmbedding, linear
from medcycle.model.networks.stages import Batch, Objective, Stage
from medcycle.model.networks.tokens import PAD
from medcycle.model.training.fine_tuning import fine_tuning
from medcycle.model.training.label_loss import label_loss
from medcycle.registry import method

SHOWN_NODES = 4  # Figure 3


@method("kgae")
class KGAE(DecoderMethod):
    config: KgaeConfig
    positive_weights: Tensor  # [2, C]: of the image labels, and of the report labels

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> KgaeConfig:
        return KgaeConfig()

    @classmethod
    def check(cls, selection: Selection, config: KgaeConfig) -> None:
        data.check(selection, config)

    def __init__(self, config: KgaeConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__()
        self.config, size, own = config, config.network, config.encoder
        width, classes = size.width, config.labels.classes
        self.backbone = backbone
        self.backbone_classifier = linear(self.backbone.channels, classes)
        self.patches = nn.Sequential(
            linear(self.backbone.channels, width), nn.Dropout(config.image.dropout)
        )
        self.image_encoder = Encoder(size, size.image_layers) if size.image_layers else None
        self.words = WordEmbedding(vocabulary_size, width)
        self.report_encoder = Encoder(size, size.report_layers)
        self.pooling = StructuredPooling(width, own.report_vectors)
        self.nodes = GraphEmbedding(config.graph, width, vocabulary_size)
        self.image_attention = Attention(width, size.heads, size.dropout)
        self.report_attention = Attention(width, size.heads, size.dropout)
        if own.same_start:
            self.report_attention.load_state_dict(self.image_attention.state_dict())
        self.mappings = nn.ModuleList(  # the first is the images', the last the reports'
            mapping(width, own.hidden) if own.mapping else nn.Identity()
            for _ in range(1 if own.share_mapping else 2)
        )
        self.classifier = linear(width, classes)
        self.register_buffer("positive_weights", torch.ones(2, classes))
        self.bank = KnowledgeBank(config.bank.size, width)
        doubled = replace(size, width=2 * width, feed_forward=2 * size.feed_forward)  # Eq. 5
        self.decoder = Decoder(doubled, WordEmbedding(vocabulary_size, doubled.width))

    def embed_images(self, images: Tensor) -> Tensor:
        """I' [B, N, D]."""
        learning = self.training and self.config.encoder.train_backbone
        if self.backbone.training != learning:  # a walk over all its modules, so not at each step
            self.backbone.train(learning)
        with torch.set_grad_enabled(learning and torch.is_grad_enabled()):
            features = self.backbone(images)
        patches = self.patches(features)
        return self.image_encoder(all_real(patches)).values if self.image_encoder else patches

    def embed_reports(self, tokens: Tensor) -> Tensor:
        """R' [B, N, D]."""
        return self.pooling(self.report_encoder(self.words.text(tokens)))

    def image_knowledge(self, embedded: Tensor) -> Tensor:
        """G_I of Eq. 4, from I'."""
        return self.mappings[0](self._look_up(self.image_attention, embedded))

    def report_knowledge(self, embedded: Tensor) -> Tensor:
        """G_R of Eq. 4, from R'."""
        return self.mappings[-1](self._look_up(self.report_attention, embedded))

    def _look_up(self, attention: Attention, queries: Tensor) -> Tensor:
        # Every row reads the same graph, so the batch is one long row of queries.
        nodes = attention.project(self.nodes(self.words)[None])
        return attention(queries.flatten(0, 1)[None], nodes).reshape(queries.shape)

    def memory(self, images: Tensor) -> Vectors:
        embedded = self.embed_images(images)
        g = self.image_knowledge(embedded)
        with_visual = self.config.pairs.share and self.config.encoder.add_visual
        return all_real(self.bank(g + embedded if with_visual else g))

    def evidence(self, images: Tensor) -> list[str]:
        """The nodes with the highest attention in Eq. 4, as a mean over heads and patches."""
        graph, attention = self.nodes.graph, self.image_attention
        assert graph is not None, "`prepare` or a checkpoint gives the graph"
        nodes = attention.project(self.nodes(self.words)[None])
        weights = attention.weights(self.embed_images(images), nodes).mean(dim=(1, 2))  # [B, K]
        best = weights.topk(min(SHOWN_NODES, len(graph.nodes))).indices.tolist()
        return ["; ".join(graph.nodes[i].phrase for i in row) for row in best]

    def backbone_losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.backbone_classifier(self.backbone(batch["images"]).mean(dim=1))
        return {"backbone": _bce(logits, batch["image_labels"], self.positive_weights[0])}

    def encoder_losses(self, batch: Batch) -> dict[str, Tensor]:
        return self._label_losses(
            batch, self.report_knowledge(self.embed_reports(batch["reports"]))
        )

    def decoder_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 8, as a mean over tokens, in the pipeline R -> G_R -> R."""
        tokens, joint = batch["reports"], self.config.stages.joint
        with torch.set_grad_enabled(joint):
            g_r = self.report_knowledge(self.embed_reports(tokens))
        total = self.decoder.surprise(all_real(self.bank(g_r)), tokens)
        return {"ce": total / int((tokens != PAD).sum())} | (
            self._label_losses(batch, g_r) if joint else {}
        )

    def _label_losses(self, batch: Batch, g_r: Tensor) -> dict[str, Tensor]:
        """One classifier reads both G_I and G_R. Nothing else draws the two together."""
        each = self.config.labels.read_from == "each"
        g_i = self.image_knowledge(self.embed_images(batch["images"]))
        sides = zip(
            ("image_labels", "report_labels"), (g_i, g_r), self.positive_weights, strict=True
        )
        return {
            name: _bce(self.classifier(g if each else g.mean(dim=1)), batch[name], weights)
            for name, g, weights in sides
        }

    def needs(self, selection: Selection) -> Needs:
        return data.needs(selection, self.config)

    def streams(self, prepared: Prepared) -> dict[str, Stream]:
        return data.streams(prepared, self)

    def stages(self) -> list[Stage]:
        config, plan = self.config, self.config.stages
        labels = ("image_labels", "report_labels")

        def objective(parts: Iterable[nn.Module], *losses: str) -> list[Objective]:
            parameters = [p for part in parts for p in part.parameters() if p.requires_grad]
            rate, weights = config.train.learning_rate, dict.fromkeys(losses, 1.0)
            return [Objective(parameters=parameters, learning_rate=rate, weights=weights)]

        backbone = Stage(
            name="backbone",
            epochs=0 if config.image.frozen else plan.backbone_epochs,
            streams=("images",),
            losses=self.backbone_losses,
            objectives=objective([self.backbone, self.backbone_classifier], "backbone"),
        )
        writing = [self.bank, self.decoder]
        encoder = Stage(
            name="encoder",
            epochs=plan.encoder_epochs,
            streams=("images", "reports"),
            losses=self.encoder_losses,
            objectives=objective(
                (part for part in self.children() if part not in writing), *labels
            ),
        )
        others = ("images",) if plan.joint else ()
        decoder = Stage(
            name="decoder",
            epochs=config.train.epochs,
            streams=("reports", *others),
            losses=self.decoder_losses,
            objectives=objective([self], "ce", *labels) if plan.joint else objective(writing, "ce"),
        )
        adapt = replace(
            decoder, name="adapt", epochs=plan.adapt_epochs, streams=("target_reports", *others)
        )
        unpaired = [stage for stage in (backbone, encoder, decoder, adapt) if stage.epochs]
        return unpaired + fine_tuning(self, config)


def _bce(logits: Tensor, labels: Tensor, positive_weights: Tensor) -> Tensor:
    """Of logits [B, C] or [B, N, C], against labels [B, C]."""
    scores = logits.float().reshape(len(labels), -1, labels.shape[1])
    targets = labels[:, None].expand_as(scores)
    return label_loss(scores, targets, positive_weights)
