use devvec::kernel::*;

/// The numbers of lines, of words and of UTF-8 characters.
#[pipeline]
pub fn count_text(text: Slice<u8>) -> impl Reduction<[usize; 3]> {
    text.with_previous()
        .map(|(previous, byte)| {
            let starts_word = !byte.is_ascii_whitespace() && previous.is_none_or(|byte| byte.is_ascii_whitespace());
            let starts_character = byte & 0xc0 != 0x80;
            [usize::from(byte == b'\n'), usize::from(starts_word), usize::from(starts_character)]
        })
        .reduce([0; 3], |a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]])
}
