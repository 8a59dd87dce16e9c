# shellcheck shell=bash
# A call whose reply was lost is sent again with a new seq.
replace crates/mylock/src/proto/engine/send.rs \
    'let flight = unanswered.or_else(' \
    'let flight = unanswered.map(|mut flight| {
        if let Call::Sync(batch) = &mut flight.call {
            Arc::make_mut(batch).seq = batch.seq.map(|seq| seq + 1);
        }
        flight
    }).or_else('
hunt g7_a_lost_reply
