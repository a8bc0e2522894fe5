import random
from pathlib import Path

from harness import run, unzipped, write


def links_of(lines):
    return {(row, link) for row, line in enumerate(lines) for link in line.split()}


def found_links(folder):
    return links_of(unzipped(next(Path(folder).glob("alignment.*"))).decode().splitlines())


def test_the_links_of_a_generated_language_are_found_on_any_number_of_cores():
    """Its second and third words are swapped, a word may occur twice in a sentence, and one source word has no translation."""
    pick, pairs, true = random.Random(1), [], []
    for _ in range(2100):
        words = pick.choices(range(60), [1 / (rank + 3) for rank in range(60)], k=pick.randint(3, 9))
        order = [0, 2, 1, *range(3, len(words))]
        source, has_particle = [f"s{words[j]}" for j in order], pick.random() < 0.5
        pairs.append(f"{' '.join(source + ['ne'] * has_particle)} ||| {' '.join(f't{word}' for word in words)}\n")
        true.append(" ".join(f"{i}-{j}" for i, j in enumerate(order)))
    write("bitext", "".join(pairs))
    for cores in (1, 2):
        run(f"shardtune prepare bitext -o model{cores} -p {cores}")
    found, wanted = found_links("model1"), links_of(true)
    f1, differing = 2 * len(found & wanted) / (len(found) + len(wanted)), len(found_links("model2") ^ found)
    assert (f1 > 0.95, differing) == (True, 0), f1


def test_a_phrase_may_end_on_an_unlinked_word_unless_the_links_are_the_users():
    pick = random.Random(1)
    words = [pick.sample("abcdefgh", 3) for _ in range(300)]
    write("bitext", "".join(f"{' '.join(w)}{' ne' * (n % 2)} ||| {' '.join(w).upper()}\n" for n, w in enumerate(words)))
    run("shardtune prepare bitext -o ours")
    run(["shardtune", "prepare", "bitext", "-o", "users", "--alignment", next(Path("ours").glob("alignment.*"))])
    assert run("shardtune translate -c ours", given="a b ne\n").stdout == "A B\n"
    assert run("shardtune translate -c users", given="a b ne\n").stdout == "A B ne\n"
