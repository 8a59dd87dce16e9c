package dev.mylock;

import java.util.Collection;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A request's place in one name's queue. */
final class Claim {
    final Request request;
    final int part;
    /** In hex. */
    final String name;

    final long since = Moment.millis();
    /** 0 until it has joined. */
    long token;
    /** No other lease has a claim between that token and this one. 0 if that is not known. */
    long ahead;

    boolean held;
    /** Its last row while it waits. */
    Row standing;
    /** Whether a {@code mylock_wait} is under way for it. */
    boolean blocking;
    /** Where it stood at the last one, and when that began. */
    long blockedPlace;

    long blockedAt;

    Claim(Request request, int part, String name) {
        this.request = request;
        this.part = part;
        this.name = name;
    }

    /** Returns an item of a JSON list, in the order of keys that the server reads fastest. */
    String item(String moreKeys) {
        return itemWithoutToken((token == 0 ? "" : ",\"token\":" + token) + moreKeys);
    }

    String itemWithoutToken(String moreKeys) {
        return "{\"id\":" + request.id + (part == 0 ? "" : ",\"part\":" + part) + ",\"name\":\"" + name + "\""
                + moreKeys + "}";
    }

    static String list(Stream<Claim> claims, Function<Claim, String> moreKeys) {
        return claims.map(claim -> claim.item(moreKeys.apply(claim))).collect(Collectors.joining(",", "[", "]"));
    }

    static String list(Collection<Claim> claims) {
        return list(claims.stream(), claim -> "");
    }
}
