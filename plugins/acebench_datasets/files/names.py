"""What public datasets call their columns. Each text is a list of column keys."""

import re

SETTING = (
    "instruction context contexts ctx passage body story article paragraph paragraphs para"
    " document background scenario narrative premise sentence1 sentence_1 question1 text_a text1"
)
ANY_TEXT = "input text sentence"
SECOND_OF_A_PAIR = "hypothesis sentence2 sentence_2 question2 text_b text2"
QUESTION = (
    f"question question.stem question_stem stem prompt problem query goal claim {SECOND_OF_A_PAIR}"
)
MESSAGE = "message utterance ticket review content"
CHAT = "messages conversations conversation"
SYSTEM = "system system_prompt instructions"
MAY_BE_NEEDED = f"{SETTING} {QUESTION} title table hint evidence facts code image schema aspect"

# The first tier with a match decides: `category` is the label only where there is no `answer`.
SURE_LABELS = (
    "label target answer gold expected expected_output correct_answer ground_truth",
    "answerkey answer_key ideal gold_label",
    "final_answer final_ans final_decision best_answer right_answer",
    "correct_option correct_choice correct_answer_num",
    "answer_idx answer_index cop",
    "answers answers_spans possible_answers golden_answers targets",
)
SETS = "labels intents tags categories topics classes emotions genres"
LIKELY_LABELS = (
    "output completion response",
    "class category intent sentiment stance",
    "correct",
    "solution",
    SETS,
)
LISTS_OF_OPTIONS = (
    "question.choices",
    "choices",
    "options",
    "endings",
    "answer_choices",
    "candidates",
)
ALIASES = "aliases answer_aliases"
PERIOD = "period phase stage era regime period_id policy_version rule_version rules_version"
WAS = "was old_label former_label previous_label old_answer former_answer previous_answer"

USUAL = {
    "input": (f"{SETTING} {ANY_TEXT} {QUESTION} {MESSAGE} {CHAT}",),
    "label": (*SURE_LABELS, *LIKELY_LABELS),
}

GIVEAWAY = re.compile(
    r"solution|equation|formula|rationale|explanation|reasoning|derivation|decomposition|feedback"
    r"|answer|target|support|(?:^|_)(?:cot|exp|steps|output|response|reply|completion)(?:_|$)"
)
