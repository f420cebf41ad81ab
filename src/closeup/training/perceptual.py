"""Perceptual and adversarial losses, which judge how a picture looks, not where each pixel lies."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from closeup.training.backbone import Backbone


class PerceptualAndAdversarial(nn.Module):
    """A perceptual distance and a patch discriminator, on the same frozen features.

    A discriminator that starts from pretrained features is useful after a few hundred steps
    (Sauer et al. 2021, Projected GANs), and here it costs almost nothing extra.
    """

    def __init__(self, models: Path | None) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.backbone.load_pretrained(models)
        self.backbone.freeze()
        self.critics = nn.ModuleList(_Critic(channels) for channels in Backbone.channels[1:])

    def forward(self, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The perceptual distance, the generator's adversarial loss, and the discriminators'."""
        with torch.no_grad():
            real_features = self.backbone(real)
        generated_features = self.backbone(generated)
        pairs = zip(generated_features, real_features, strict=True)
        perceptual = torch.stack([_distance(*pair) for pair in pairs]).mean()
        generator_losses, critic_losses = [], []
        for critic, fake, true in zip(
            self.critics, generated_features[1:], real_features[1:], strict=True
        ):
            fixed = {name: weight.detach() for name, weight in critic.named_parameters()}
            of_true, of_fake = critic(torch.cat([true, fake.detach()])).chunk(2)
            # Relativistic: each patch is judged against the true patch in its place.
            critic_losses.append(functional.softplus(of_fake - of_true).mean())
            lead = of_true.detach() - functional_call(critic, fixed, fake)
            generator_losses.append(functional.softplus(lead).mean())
        return perceptual, torch.stack(generator_losses).mean(), torch.stack(critic_losses).mean()


class _Critic(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, 48, 1)
        self.mix = nn.Conv2d(48, 64, 3, stride=2, padding=1)
        self.head = nn.Conv2d(64, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        narrowed = functional.leaky_relu(self.narrow(features), 0.2)
        return self.head(functional.leaky_relu(self.mix(narrowed), 0.2)).float()


def _distance(generated: Tensor, real: Tensor) -> Tensor:
    """Mean absolute difference, relative to the true features' own size."""
    return functional.l1_loss(generated, real) / real.mean().float()
