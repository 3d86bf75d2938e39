use core::hash::Hash;

use devvec::kernel::*;

/// A run of letters and digits in a text.
#[derive(Clone, Copy, Element)]
pub struct Word {
    pub start: usize,
    pub len: usize,
}

impl Word {
    pub fn letters(self, text: &[char]) -> &[char] {
        &text[self.start..][..self.len]
    }
}

#[pipeline]
pub fn find_words(text: Slice<char>) -> impl Collection<Word> {
    let len_from =
        move |start| text.as_slice()[start..].iter().take_while(|letter: &&char| letter.is_alphanumeric()).count();
    text.map(char::is_alphanumeric)
        .with_previous()
        .enumerate()
        .filter(|&(_, (was_letter, is_letter))| is_letter && was_letter != Some(true))
        .map(move |(start, _)| Word { start, len: len_from(start) })
        .collect()
}

/// One place of each distinct word, and how often that word comes. A key is only a place, and its hash and equality read the text.
#[pipeline]
pub fn count_words(words: Slice<Word>, text: Slice<char>) -> impl Collections<Word, usize> {
    let letters = move |word: &Word| word.letters(text.as_slice());
    words
        .keyed_by(
            move |word, hasher| letters(word).hash(hasher),
            move |left, right| letters(left).iter().eq(letters(right)),
        )
        .value_counts()
}
