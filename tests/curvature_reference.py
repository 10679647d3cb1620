"""Balanced Forman curvature straight from its definition, on NetworkX graphs."""


def ricci(graph, i, j):
    near_i, near_j = set(graph[i]), set(graph[j])
    least, most = sorted([len(near_i), len(near_j)])
    if least == 1:
        return 0.0
    own_i, own_j = near_i - near_j - {j}, near_j - near_i - {i}
    cycles = [len(set(graph[k]) & own_j) for k in own_i] + [len(set(graph[w]) & own_i) for w in own_j]
    triangles, squares = len(near_i & near_j), sum(count > 0 for count in cycles)
    value = 2 / least + 2 / most - 2 + 2 * triangles / most + triangles / least
    return value + (squares / (max(cycles) * most) if squares else 0)


def gains(graph, i, j):
    """Each candidate edge, and what adding it does to the curvature of i-j."""
    before, found = ricci(graph, i, j), {}
    candidates = {tuple(sorted((a, b))) for a in {i, *graph[i]} for b in {j, *graph[j]} if a != b}
    for pair in sorted(candidates - {tuple(sorted(edge)) for edge in graph.edges}):
        graph.add_edge(*pair)
        found[pair] = ricci(graph, i, j) - before
        graph.remove_edge(*pair)
    return found


def lowest_edge(graph):
    """Of those that have a candidate."""
    ranked = sorted((round(ricci(graph, *edge), 12), *sorted(edge)) for edge in graph.edges)
    return next((i, j) for _, i, j in ranked if gains(graph, i, j))
