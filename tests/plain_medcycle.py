"""MedCycle written plainly, to hold the tuned path against: one sample at a time, with no padding,
no buckets, no cache and no fused kernel. It reads a network's weights and none of its code."""

import math

import torch
from torch.nn import functional as F

from medcycle.model.networks.tokens import END, PAD, START


class Plain:
    def __init__(self, network):
        self.net, self.config = network, network.config

    def attend(self, layer, x, source, causal=False):
        heads = []
        projected = layer.query(x), layer.key(source), layer.value(source)
        for q, k, v in zip(*(part.chunk(layer.heads, dim=1) for part in projected), strict=True):
            scores = q @ k.T / math.sqrt(q.shape[1])
            if causal:
                scores = scores + torch.full_like(scores, -math.inf).triu(1)
            heads.append(scores.softmax(dim=1) @ v)
        return layer.output(torch.cat(heads, dim=1))

    def positioned(self, x):
        length, width = x.shape
        waves = [
            [(math.sin, math.cos)[d % 2](t / 10_000 ** (d // 2 * 2 / width)) for d in range(width)]
            for t in range(length)
        ]
        return x + torch.tensor(waves)

    def encode(self, encoder, x):
        x = self.positioned(x)
        for layer in encoder.layers:
            x = x + self.attend(layer.attention, layer.norm(x), layer.norm(x))
            x = x + layer.feed_forward(x)
        x = encoder.norm(x)
        pooled = (self.net.pooling.importance(x).softmax(dim=0) * x).sum(dim=0)
        return torch.cat([(pooled / pooled.norm())[None], x])

    def words(self, tokens):
        return self.net.words.weight[tokens] * math.sqrt(self.config.network.width)

    def images(self, pixels):
        backbone = self.net.backbone
        grids = backbone.layers((pixels[:, None] / 255 - backbone.mean) / backbone.std)
        patches = (self.net.patches(grid.flatten(1).T) for grid in grids)
        return [self.encode(self.net.image_encoder, x) for x in patches]

    def texts(self, tokens):
        return [self.encode(self.net.report_encoder, self.words(row[row != PAD])) for row in tokens]

    def i2r(self, zs):
        return [self.attend(self.net.i2r.attention, z, z) for z in zs]

    def r2i(self, zs):
        return [self.attend(self.net.r2i.attention, z, z) for z in zs]

    def marked(self, z):
        return z + self.net.kinds[[0] + [1] * (len(z) - 1)]

    def log_probabilities(self, tokens, memory):
        decoder, x = self.net.decoder, self.positioned(self.words(tokens))
        for layer in decoder.layers:
            normed = layer.self_norm(x)
            x = x + self.attend(layer.self_attention, normed, normed, causal=True)
            x = x + self.attend(layer.memory_attention, layer.memory_norm(x), memory)
            x = x + layer.feed_forward(x)
        return decoder.output(decoder.norm(x)).log_softmax(dim=1)

    def contrast(self, anchors, candidates):
        a, b = (F.normalize(torch.stack([z[0] for z in zs]), dim=1) for zs in (anchors, candidates))
        return -(a @ b.T / self.config.contrast.temperature).log_softmax(dim=1).diag().mean()

    def losses(self, batch, shown):
        """`shown` [reports, vectors] marks what local dropout leaves to the decoder."""
        z_i, z_r = self.images(batch["images"]), self.texts(batch["reports"])
        z_phi = self.texts(batch["pseudo_reports"])
        cm = self.contrast(self.i2r(z_i), z_phi) + self.contrast(z_i, self.r2i(z_phi))
        cycled = self.i2r(self.r2i(z_r))
        cyc = self.contrast(z_i, self.r2i(self.i2r(z_i))) + self.contrast(z_r, cycled)

        groups = [torch.cat(zs) for zs in (z_r, z_i, self.i2r(z_i), self.r2i(z_r))]
        logits = self.net.discriminator(torch.cat(groups)).split([len(g) for g in groups])
        disc, adv = (
            sum(F.softplus(sign * x).mean() for sign, x in zip(signs, logits, strict=True))
            for signs in ((1, 1, -1, -1), (-1, -1, 1, 1))
        )
        terms = []
        read = cycled if self.config.decoder.trained_on == "cycled" else z_r
        for row, z, kept in zip(batch["reports"], read, shown, strict=True):
            words = row[row != PAD].tolist()
            log_p = self.log_probabilities([START, *words[:-1]], self.marked(z)[kept[: len(z)]])
            terms += [-log_p[t, word] for t, word in enumerate(words)]
        ae = torch.stack(terms).mean()
        return {"disc": disc, "cm": cm / 2, "cyc": cyc, "adv": adv, "ae": ae}

    def gradients(self, batch, shown):
        """A forward and a backward pass for the discriminator, and others for the rest."""
        found = {}
        for critic in (True, False):
            losses = self.losses(batch, shown)
            weights = {"disc": 1} if critic else self.config.loss.flat()
            total = sum(weight * losses[name] for name, weight in weights.items() if weight)
            named = self.net.named_parameters()
            own = {name: p for name, p in named if name.startswith("discriminator.") == critic}
            found |= zip(own, torch.autograd.grad(total, list(own.values())), strict=True)
        return found

    def report(self, pixels, beams, max_tokens):
        (z,) = self.i2r(self.images(pixels[None]))
        kept = [(0.0, [START])]
        for _ in range(max_tokens - 1):
            candidates = [beam for beam in kept if beam[1][-1] == END]
            for score, tokens in (beam for beam in kept if beam[1][-1] != END):
                log_p = enumerate(self.log_probabilities(tokens, self.marked(z))[-1].tolist())
                candidates += [(score + c, [*tokens, w]) for w, c in log_p if w not in (PAD, START)]
            kept = sorted(candidates, reverse=True)[:beams]
        return [token for token in kept[0][1][1:] if token != END]
