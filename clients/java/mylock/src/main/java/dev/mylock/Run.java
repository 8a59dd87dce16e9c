package dev.mylock;

import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;

/** What the history is told of a request that records: items of the list {@code record}, one for each name. */
final class Run {
    /** A close cannot see an exception, and a false success would silence a monitor. */
    volatile Ending ending = Ending.FAILED;

    volatile Integer exitCode;

    private final Request request;
    /** In hex. */
    private final String holder;

    private final long askedAt = Moment.millis();
    private long grantedAt;
    private boolean mayBeRecorded;
    private boolean serverHasStart;

    Run(Request request, String holder) {
        this.request = request;
        this.holder = holder;
    }

    void joinSent() {
        mayBeRecorded = true;
    }

    /** The server records the start of what the reply to a join grants. */
    void joinAnswered(Set<Claim> held) {
        mayBeRecorded = request.claims.stream().anyMatch(held::contains);
        serverHasStart = held.containsAll(request.claims);
    }

    List<String> start() {
        grantedAt = Moment.millis();
        mayBeRecorded = true;
        return serverHasStart ? Collections.emptyList() : progress("");
    }

    List<String> end() {
        Integer code = exitCode;
        return progress(",\"outcome\":\"" + outcome() + "\"" + (code == null ? "" : ",\"exit\":" + code));
    }

    /** Takes it out of the history, since its caller never got the lock. */
    List<String> unused() {
        boolean isNeeded = mayBeRecorded;
        mayBeRecorded = false;
        return isNeeded ? items(claim -> claim.itemWithoutToken(",\"outcome\":\"unused\"")) : Collections.emptyList();
    }

    private String outcome() {
        if (request.lost == null) {
            return ending.name().toLowerCase(Locale.ROOT);
        }
        switch (request.lost) {
            case BROKEN:
                return "broken";
            case MAX_HOLD:
            case CLOSED:
                return "stopped";
            default:
                return "lost";
        }
    }

    private List<String> progress(String moreKeys) {
        String keys = ",\"holder\":\"" + holder + "\",\"waited\":" + (grantedAt - askedAt) + ",\"ms\":"
                + (Moment.millis() - grantedAt) + moreKeys;
        return items(claim -> claim.item(keys));
    }

    private List<String> items(Function<Claim, String> item) {
        return request.claims.stream().map(item).collect(Collectors.toList());
    }
}
