"""R2Gen-CMN and MedRAT written plainly, as `plain_medcycle.py` has MedCycle."""

import math

import torch
from torch.nn import functional as F

from medcycle.model.networks.tokens import PAD, START
from tests.plain_medcycle import Plain


class PlainR2Gen(Plain):
    normalise = False

    def remembered(self, x):
        """The whole matrix is projected anew, and each vector and head asks by itself."""
        memory, answers = self.net.shared, []
        keys, values = (
            layer(memory.matrix).chunk(memory.heads, dim=1) for layer in (memory.key, memory.value)
        )
        for vector in x:
            heads = []
            for q, k, v in zip(memory.query(vector).chunk(memory.heads), keys, values, strict=True):
                if self.normalise:
                    q, k = q / q.norm(), k / k.norm(dim=1, keepdim=True)
                scores = k @ q / math.sqrt(len(q))
                best = scores.argsort(descending=True)[: self.config.memory.top]
                heads.append(scores[best].softmax(dim=0) @ v[best])
            answers.append(memory.output(torch.cat(heads)))
        return x + torch.stack(answers)

    def words(self, tokens):
        table = self.net.decoder.words.weight
        return self.remembered(table[tokens] * math.sqrt(self.config.network.width))

    def through(self, encoder, x):
        for layer in encoder.layers:
            x = x + self.attend(layer.attention, layer.norm(x), layer.norm(x))
            x = x + layer.feed_forward(x)
        return encoder.norm(x)

    def encode(self, encoder, x):
        x = self.remembered(x) if encoder is self.net.image_encoder else x
        return self.through(encoder, self.positioned(x))

    def i2r(self, zs):
        return zs

    def marked(self, z):
        return z

    def language(self, reports, memories):
        terms = []
        for row, memory in zip(reports, memories, strict=True):
            words = row[row != PAD].tolist()
            log_p = self.log_probabilities([START, *words[:-1]], memory)
            terms += [-log_p[t, word] for t, word in enumerate(words)]
        return torch.stack(terms).mean()

    def losses(self, batch, shown):
        memories = self.images(batch["paired_images"])
        return {"pairs": self.language(batch["paired_reports"], memories)}

    def gradients(self, batch, shown):
        weights = self.config.flat()
        losses = self.losses(batch, shown).items()
        total = sum(weights.get(f"loss.{name}", 1) * loss for name, loss in losses)
        named = dict(self.net.named_parameters())
        return dict(zip(named, torch.autograd.grad(total, [*named.values()]), strict=True))


class PlainMedRat(PlainR2Gen):
    normalise = True
    marked = Plain.marked

    def encode(self, encoder, x):
        x = self.through(self.net.joint_encoder, super().encode(encoder, x))
        pooled = (self.net.pooling.importance(x).softmax(dim=0) * x).sum(dim=0)
        return torch.cat([(pooled / pooled.norm())[None], x])

    def classified(self, zs, labels):
        log_p = torch.stack([self.net.classifier(z[0]).sigmoid() for z in zs])
        known = ~labels.isnan()
        return F.binary_cross_entropy(log_p[known], labels[known], reduction="sum") / known.numel()

    def supervised(self, first, second, labels):
        views = [(i, z[0]) for zs in (first, second) for i, z in enumerate(zs)]
        stated, terms = [set((row == 1).nonzero()[:, 0].tolist()) for row in labels], []
        for place, (i, anchor) in enumerate(views):
            others = views[:place] + views[place + 1 :]
            logits = torch.stack([anchor @ z for _, z in others]) / self.config.contrast.temperature
            alike = [i == j or bool(stated[i] & stated[j]) for j, _ in others]
            terms.append(-logits.log_softmax(dim=0)[torch.tensor(alike)].mean())
        return torch.stack(terms).mean()

    def losses(self, batch, shown):
        z_i, z_r = self.images(batch["images"]), self.texts(batch["reports"])
        again = self.images(batch["images"]) + self.texts(batch["shuffled"])
        labels = batch["image_labels"], batch["report_labels"]
        read = [self.marked(z)[kept[: len(z)]] for z, kept in zip(z_r, shown, strict=True)]
        return {
            "language": self.language(batch["reports"], read),
            "classification": sum(map(self.classified, (z_i, z_r), labels)),
            "contrast": self.supervised(z_i + z_r, again, torch.cat(labels)),
        }
