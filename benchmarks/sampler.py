"""The default fit against NumPyro's NUTS on the same model, with as many chains and draws."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from common import add_row, split, start_table, timed
from numpyro.infer import MCMC, NUTS, init_to_sample

import ifonly

CHAINS, WARM_UP, DRAWS = 4, 100, 192


def network(inputs, labels=None):
    """ifonly's default classifier, written out independently."""
    for depth, width in enumerate((64, 64, 2)):
        fan_in = inputs.shape[1]
        weights = numpyro.sample(f"w{depth}", dist.Normal().expand((fan_in, width)).to_event())
        biases = numpyro.sample(f"b{depth}", dist.Normal().expand((width,)).to_event())
        scale = (2 / fan_in) ** 0.5 * (2 if depth == 2 else 1)
        logits = inputs @ (weights * scale) + 0.5 * biases
        inputs = jax.nn.relu(logits)
    if labels is not None:
        numpyro.sample("labels", dist.Categorical(logits=logits), obs=labels)
    return jax.nn.softmax(logits)[:, 1]


def reference_draws(train, labels, test):
    kernel = NUTS(network, adapt_mass_matrix=False, init_strategy=init_to_sample)
    run = MCMC(
        kernel,
        num_warmup=WARM_UP,
        num_samples=DRAWS // CHAINS,
        num_chains=CHAINS,
        progress_bar=False,
    )
    run.run(jax.random.key(0), train, labels)
    samples = run.get_samples()
    return np.asarray(
        jax.vmap(lambda draw: numpyro.handlers.substitute(network, draw)(test))(samples)
    )


def main():
    numpyro.set_host_device_count(CHAINS)  # so that its chains use every core too
    train, test, target = split("pima", 0)
    explainer, seconds = timed(lambda: ifonly.fit(train, target))
    fits = {"ifonly, default": (explainer.predict_draws(test)[..., 1], seconds)}

    labels = (train[target] == explainer.classes[1]).to_numpy(int)
    raw = [frame.drop(columns=target).to_numpy(np.float32) for frame in (train, test)]
    inputs = [(rows - raw[0].mean(axis=0)) / raw[0].std(axis=0) for rows in raw]
    reference, reference_seconds = timed(lambda: reference_draws(inputs[0], labels, inputs[1]))
    explainer, seconds = timed(lambda: ifonly.fit(train, target, inference="nuts"))
    fits["ifonly, `nuts`"] = explainer.predict_draws(test)[..., 1], seconds

    start_table(
        "sampler", "Pima", "Seconds", "NumPyro's time over it", "Mean gap of means", "Spread ratio"
    )
    add_row("NumPyro NUTS", round(reference_seconds), "", "", "")
    for name, (draws, seconds) in fits.items():
        gap = float(np.abs(draws.mean(axis=0) - reference.mean(axis=0)).mean())
        spread = float((draws.std(axis=0) / reference.std(axis=0)).mean())
        add_row(name, round(seconds), f"{reference_seconds / seconds:.1f}", gap, spread)


if __name__ == "__main__":
    main()
