from markupsafe import Markup

from trajleak.app.dashboard.components.glossary import add_glossary_tooltips


def test_each_term_is_marked_once_and_never_inside_a_tag_or_code():
    marked = add_glossary_tooltips(
        Markup('<b title="HD">Embeddings</b>, an embedding, <code>--encoder</code>, NHD')
    )
    assert marked.count("<dfn") == 2
    assert '<b title="HD"><dfn tabindex="0" data-meaning="Embedding: A list' in marked
    assert ", an embedding, <code>--encoder</code>, <dfn" in marked


def test_plain_text_is_escaped():
    assert add_glossary_tooltips("<img src=x>") == "&lt;img src=x&gt;"
