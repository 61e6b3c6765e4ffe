//! The link between the daemon and a supervisor.

use rouse_core::report::Report;
use rouse_link::{Down, Frame, ReportQueue, Up};
use rouse_os::jsonrpc::to_json;

#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n\"Done\"\n", "\n\"Quit\"\n", "\n{\"Greeting\":{\"protocol\":1}}\n",
    "\n{\"Cancel\":18446744073709551615}\n", "\n{\"Log\":[\"Warn\",\"\\u001b[2Jé\"]}\n",
    "\n{\"Status\":{\"is_idle\":true,\"token_hash\":null}}\n",
    "\n{\"Call\":[1,{\"Tool\":{\"name\":\"queue\",\"arguments\":\"{}\"}}]}\n",
    "\n{\"Call\":[2,{\"Prepare\":{\"turn\":{\"Unprompted\":0},\"needs_wasm\":true}}]}\n",
    "\n{\"Instruction\":[1,{\"Interrupt\":{\"Prompted\":{\"run\":1,\"attempt\":1}}}]}\n",
    "\n{\"Batch\":{\"number\":1,\"acknowledged\":0,\"reports\":[{\"Session\":null}",
    "\n{\"Batch\":{\"number\":2,\"acknowledged\":9,\"reports\":[{\"Background\":true}]}}\n",
    ",{\"During\":[{\"Unprompted\":1},{\"Text\":{\"stream\":\"Message\",\"id\":\"\",\"text\":\"a\"}}]}",
    ",{\"During\":[{\"Unprompted\":1},{\"Tool\":{\"id\":\"1\",\"status\":\"queued\"}}]}",
    ",{\"Ended\":[{\"Unprompted\":1},\"Completed\"]}", "]}}\n", "]}}\n", "[[[[", "-1", "1e999",
    "\\ud800", "\"", "\0\x01\x02\x03", "\x04\x05",
];

pub fn check(input: &[u8]) {
    for line in input.split(|&byte| byte == b'\n') {
        // A frame that is taken can be sent on, and is then taken again.
        if let Ok(frame) = Up::parse(line) {
            assert!(Up::parse(to_json(&frame).as_bytes()).is_ok(), "{frame:?}");
        }
        if let Ok(frame) = Down::parse(line) {
            assert!(Down::parse(to_json(&frame).as_bytes()).is_ok());
        }
    }
    each_report_is_applied_once_and_in_order(input);
}

/// Each byte is a move of the agent, the network or the daemon.
fn each_report_is_applied_once_and_in_order(moves: &[u8]) {
    let (mut queue, mut last_batch) = (ReportQueue::default(), 0);
    let (mut made, mut applied) = (Vec::new(), Vec::new());
    let mut deliver = |queue: &mut ReportQueue, last_batch: &mut u64| {
        let batch = queue.next_to_send()?;
        assert_eq!(batch.number, *last_batch + 1, "a batch was skipped or repeated");
        *last_batch += 1;
        applied.extend(batch.reports);
        Some(())
    };
    for (index, byte) in moves.iter().enumerate() {
        match byte % 6 {
            0 | 1 => {
                made.push(Report::Session(Some(index.to_string())));
                queue.push(made[made.len() - 1].clone());
            }
            2 => deliver(&mut queue, &mut last_batch).unwrap_or_default(),
            3 => queue.commit(last_batch.saturating_sub((byte / 64).into())),
            cut => {
                // The stream ends, perhaps with a batch in it.
                (cut == 4).then(|| queue.next_to_send());
                assert!(queue.resume(last_batch, 0));
            }
        }
    }
    while deliver(&mut queue, &mut last_batch).is_some() {}
    queue.commit(last_batch);
    assert_eq!((applied, queue.bytes()), (made, 0));
}
