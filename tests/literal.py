"""The methods as their papers print them: dense, float64, and sharing no code with the package."""

import numpy as np


def dense(graph, name="user_item"):
    return getattr(graph, name).detach().cpu().to_dense().double().numpy()


def power(degrees, exponent):
    return np.diag([degree**exponent if degree else 0.0 for degree in degrees])


def norm(matrix):
    return power(matrix.sum(1), -1) @ matrix


def algorithm_1(graph, iterations, alpha, counts=1.0, exponent=0):
    """U and V of Chen et al."""
    e_uq, e_qv, e_vu = dense(graph, "user_query"), dense(graph, "query_item"), dense(graph).T
    e_qv = e_qv * counts**exponent
    v = identity = np.eye(len(e_vu))
    for _ in range(iterations):
        q = norm(e_qv @ v)
        u = norm(e_uq @ q)
        v = (1 - alpha) * norm(e_vu @ u) + alpha * identity
    return u, v


def zhou_w(a):
    """Equation 1, for an items × users matrix."""
    w = np.zeros((len(a), len(a)))
    for user in np.flatnonzero(a.sum(0)):
        for j in np.flatnonzero(a[:, user]):
            w[:, j] += a[:, user] * a[j, user] / a[:, user].sum() / a[j].sum()
    return w


def diffusion(r, beta, a):
    w = zhou_w(r.T)
    return ((w + a * w @ w) @ power(r.sum(0), beta)).T


def kernel(r, target, user, source):
    items, users = r.sum(0), r.sum(1)
    return power(items, -source) @ r.T @ power(users, -user) @ r @ power(items, -target)


def connected(r):
    """Whether a path joins two items. An item without edges is not joined to itself."""
    reach = r.T @ r > 0
    for _ in range(len(reach).bit_length()):
        reach = reach.astype(float) @ reach > 0
    return reach


def ideal(r, rank):
    """V Vᵀ of each component, without the eigenvectors that tie with the first one left out."""
    whole = np.zeros((r.shape[1], r.shape[1]))
    for items in np.unique(connected(r), axis=0):
        part = r[r[:, items].any(1)][:, items]
        passed = np.eye(items.sum())
        if rank < min(part.shape):
            values, vectors = np.linalg.eigh(kernel(part, 0.5, 1, 0.5))
            kept = vectors[:, values > 1.0001 * values[-rank - 1] + 2e-6]
            passed = kept @ kept.T
        whole[np.ix_(items, items)] = passed
    return whole


def gfcf(r, rank, alpha):
    low_pass = power(r.sum(0), -0.5) @ ideal(r, rank) @ power(r.sum(0), 0.5)
    return kernel(r, 0.5, 1, 0.5) + alpha * low_pass


def chebycf(r, order, phi, rank, alpha, beta, gamma):
    k = np.arange(order + 1)
    t = np.cos(k * np.pi / order).round(3)
    heights = 0.5 - np.round(0.5 * np.sign(t) * np.abs(t) ** phi, 3)
    h = np.polyfit(np.cos((k + 0.5) * np.pi / (order + 1)), heights, order)
    values, vectors = np.linalg.eigh(kernel(r, 0.5, 1, 0.5))
    both = vectors * np.polyval(h, 1 - 2 * values) @ vectors.T + alpha * ideal(r, rank)
    return power(r.sum(0), -beta) @ both @ power(r.sum(0), beta if gamma is None else gamma)


def user_cf(r, histories, leave_out_self):
    scores = np.zeros(histories.shape)
    for u, history in enumerate(histories):
        others = [v for v in range(len(r)) if history @ r[v] and not (leave_out_self and v == u)]
        s = np.array([history @ r[v] / min(history.sum(), r[v].sum()) for v in others])
        if others:
            scores[u] = s @ r[others] / s.sum()
    return scores


def adsorption(r, inject, rounds):
    """Each item's labels."""
    labels = inject * np.eye(r.shape[1])
    for _ in range(rounds):
        labels = inject * np.eye(r.shape[1]) + (1 - inject) * norm(r.T) @ (norm(r) @ labels)
    return labels


def coview(r, relatedness, min_count, top_n, hops, decay):
    r = (r > 0).astype(float)
    counts, degrees = r.T @ r, r.sum(0)
    related = np.zeros_like(counts)
    for i in range(len(counts)):
        both = degrees[i] * degrees
        f = {"count": np.ones_like(both), "cosine": both**0.5, "product": both}[relatedness]
        others = [j for j in range(len(counts)) if j != i and counts[i, j] >= min_count]
        for j in sorted(others, key=lambda j: (-counts[i, j] / f[j], -degrees[j], j))[:top_n]:
            related[i, j] = counts[i, j] / f[j]
    return sum(related @ np.linalg.matrix_power(decay * norm(related), n) for n in range(hops))


def item_matrix(algorithm, graph):
    """Row i holds the items like item i."""
    if algorithm.name == "transitions":
        return transitions(algorithm, graph)
    if algorithm.name == "recent":
        recent, plain = recent_degrees(algorithm, graph)
        ratios = np.divide(recent, plain, out=np.ones_like(plain), where=plain > 0)
        return item_matrix(algorithm.base, graph) * ratios**algorithm.trend
    r, p = dense(graph), algorithm
    match algorithm.name:
        case "diffusion":
            return diffusion(r, p.beta, p.a)
        case "tripartite":
            return algorithm_1(graph, p.iterations, p.alpha)[1]
        case "hybrid":
            return kernel(r, 1 - p.lam, 1, p.lam)
        case "rp3beta":
            return kernel(r, p.beta, p.alpha, p.alpha)
        case "gfcf":
            return gfcf(r, p.rank, p.alpha)
        case "chebycf":
            return chebycf(r, p.order, p.phi, p.rank, p.alpha, p.beta, p.gamma)
        case "adsorption":
            return adsorption(r, p.inject, p.rounds)
        case "coview":
            return coview(r, p.relatedness, p.min_count, p.top_n, p.hops, p.decay)
        case "neighbors":
            whole, cut = item_matrix(p.base, graph), np.zeros((r.shape[1],) * 2)
            for i, row in enumerate(whole):
                others = [j for j in range(len(row)) if j != i and row[j] > 0]
                best = sorted(others, key=lambda j: (-row[j], -(r[:, j] > 0).sum(), j))[: p.n]
                cut[i, best] = row[best]
            return cut
        case "attributes":
            a = dense(graph, "item_attribute")
            return norm(a) @ power(a.sum(0), -p.rarity) @ a.T * (1 + (r > 0).sum(0)) ** p.popularity
        case "user_cf":
            return user_cf(r, np.eye(r.shape[1]), leave_out_self=False)
        case "blend":
            pairs = zip(p.weights, p.members, strict=True)
            return sum(weight * item_matrix(member, graph) for weight, member in pairs)
    raise NotImplementedError(algorithm.name)


def clicks(graph):
    """The events that are clicks, with times in seconds before the log's last event."""
    events = graph.events.to_pandas()
    events = events.assign(time=(events["time"] - events["time"].max()).dt.total_seconds())
    events = events.assign(weight=events.get("weight", 1.0), liked=events.get("liked", True))
    return events.query("items >= 0 and liked and weight > 0")


def last_times(graph):
    last = np.full(graph.user_item.shape, -np.inf)
    for click in clicks(graph).query("users >= 0").itertuples():
        last[click.users, click.items] = max(last[click.users, click.items], click.time)
    return last


def recency(last, exponent):
    return (1.0 + (last[:, None, :] > last[:, :, None]).sum(2)) ** -exponent


def recent_degrees(algorithm, graph):
    """With decay and without. A guest's click counts as an edge."""
    r, last, guests = dense(graph), last_times(graph), clicks(graph).query("users < 0")
    if algorithm.half_life is None:
        steps = np.diff(np.unique(graph.events["time"].to_numpy())) / np.timedelta64(1, "s")
        ages = -np.r_[last[r > 0], guests["time"]]
        half_life = max(
            np.quantile(ages, algorithm.share) if len(ages) else 0, min(steps, default=1)
        )
    else:
        half_life = float(algorithm.half_life.removesuffix("d")) * 86_400
    recent, plain = (r * 2.0 ** (last / half_life)).sum(0), r.sum(0)
    for guest in guests.itertuples():
        recent[guest.items] += guest.weight * 2.0 ** (guest.time / half_life)
        plain[guest.items] += guest.weight
    return recent, plain


def transitions(algorithm, graph):
    known = clicks(graph).query("users >= 0")
    c = np.zeros((len(graph.items),) * 2)
    for _, own in known.groupby("users"):
        steps = list(zip(own["time"].rank(method="dense"), own["items"], strict=True))
        for first, i in steps:
            for second, j in steps:
                if i != j and 0 < second - first <= 20:
                    c[i, j] += (second - first) ** -algorithm.gap * len(own) ** -algorithm.length
    t, degrees = norm(c + algorithm.back * c.T), np.bincount(known["items"], minlength=len(c))
    walks = algorithm.repeat * np.eye(len(c)) + t + algorithm.second * t @ t
    return power(1.0 * degrees, algorithm.source) @ walks @ power(1.0 * degrees, -algorithm.target)


def scores(algorithm, graph, scaled=False):
    """Every user's scores; `scaled` makes each profile sum to 1 first."""
    r = dense(graph)
    match algorithm.name:
        case "tripartite":
            return algorithm_1(graph, algorithm.iterations, algorithm.alpha)[0]
        case "popular":
            return np.tile(r.sum(0), (len(r), 1))
        case "trending":
            return np.tile(recent_degrees(algorithm, graph)[0], (len(r), 1))
        case "recent":  # over a base that starts from the items
            x = r * recency(last_times(graph), algorithm.recency)
            return (norm(x) if scaled else x) @ item_matrix(algorithm, graph)
        case "transitions":
            x = np.zeros_like(r)
            for user, own in clicks(graph).query("users >= 0").groupby("users"):
                for click in own.itertuples():
                    later = (own["time"] > click.time).sum()
                    x[user, click.items] += click.weight * (1.0 + later) ** -algorithm.recency
            return (norm(x) if scaled else x) @ item_matrix(algorithm, graph)
        case "user_cf":
            return user_cf(r, r, leave_out_self=True)
        case "blend":
            pairs = zip(algorithm.weights, algorithm.members, strict=True)
            return sum(weight * scores(member, graph, scaled=True) for weight, member in pairs)
    histories = norm(r) if scaled or algorithm.name == "adsorption" else r
    return histories @ item_matrix(algorithm, graph)
