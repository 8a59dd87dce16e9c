package dev.mylock.adapters;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.Mylock;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.integration.leader.AbstractCandidate;
import org.springframework.integration.leader.Context;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;

class LeaderTest extends TwoClients {
    private final List<String> events = new CopyOnWriteArrayList<>();
    private LockRegistryLeaderInitiator first;
    private LockRegistryLeaderInitiator second;

    private LockRegistryLeaderInitiator campaign(String id, Mylock mylock) {
        var initiator = new LockRegistryLeaderInitiator(Registries.on(mylock), new AbstractCandidate(id, name) {
            @Override
            public void onGranted(Context context) {
                events.add(id + " leads");
            }

            @Override
            public void onRevoked(Context context) {
                events.add(id + " is told");
            }
        });
        initiator.setApplicationEventPublisher(event -> {});
        // Well within the tenth of the TTL by which a holder knows first.
        initiator.setHeartBeatMillis(50);
        initiator.setBusyWaitMillis(500);
        initiator.start();
        return initiator;
    }

    @BeforeEach
    void elect() {
        first = campaign("first", client);
        await(() -> events.contains("first leads"));
        second = campaign("second", rival);
        await(() -> rival.statistics().busy() > 0);
    }

    @AfterEach
    void resign() {
        first.stop();
        second.stop();
    }

    @Test
    void aLeaderThatIsCutOffIsToldFirstAndCanLeadAgain() throws Exception {
        cable.cut();
        await(() -> events.size() >= 3);
        assertThat(events).containsExactly("first leads", "first is told", "second leads");
        assertThat(first.getContext().isLeader()).isFalse();

        cable.mend();
        second.stop();
        await(first.getContext()::isLeader);
    }

    @Test
    void aLeaderWhoseLockIsBrokenIsTold() throws Exception {
        breakLock();
        await(() -> events.size() >= 3);
        // The initiator unlocks before it tells its candidate.
        assertThat(events).containsExactlyInAnyOrder("first leads", "first is told", "second leads");
    }

    @Test
    void aLeaderThatStopsHandsOverWithoutALoss() {
        first.stop();
        await(second.getContext()::isLeader);
        assertThat(client.statistics().lost()).isZero();
    }
}
