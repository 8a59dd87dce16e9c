package dev.mylock.springtest;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.spring.DistributedLock;
import dev.mylock.spring.MylockAutoConfiguration;
import jakarta.annotation.PostConstruct;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import reactor.core.publisher.Mono;

/** A method that cannot be locked stops the application from starting. */
class MistakesTest {
    static class Private {
        @DistributedLock(name = "a")
        private void work() {}

        void call() {
            work();
        }
    }

    static class Final {
        @DistributedLock(name = "a")
        public final void work() {}
    }

    static class Static {
        @DistributedLock(name = "a")
        public static void work() {}
    }

    static class ReturnsFuture {
        @DistributedLock(name = "a")
        public CompletableFuture<Void> work() {
            return new CompletableFuture<>();
        }
    }

    static class ReturnsMono {
        @DistributedLock(name = "a")
        public Mono<Void> work() {
            return Mono.empty();
        }
    }

    static class ReturnsStream {
        @DistributedLock(name = "a")
        public Stream<String> work() {
            return Stream.empty();
        }
    }

    static class AtStart {
        @PostConstruct
        @DistributedLock(name = "a")
        public void work() {}
    }

    static class NoHash {
        @DistributedLock(name = "order/#{order.id}")
        public void work(Object order) {}
    }

    static class UnknownVariable {
        @DistributedLock(name = "#{'order/' + #di}")
        public void work(long id) {}
    }

    static class InnerPlus {
        @DistributedLock(name = "#{('order/' + #id).trim()}")
        public void work(String id) {}
    }

    static class NoBraces {
        @DistributedLock(name = "'order/' + #id")
        public void work(long id) {}
    }

    static class UnknownProperty {
        @DistributedLock(name = "${no.such}")
        public void work() {}
    }

    static class BadTime {
        @DistributedLock(name = "a", waitFor = "soon")
        public void work() {}
    }

    static class SkipsWithResult {
        @DistributedLock(name = "a", skipIfBusy = true)
        public int work() {
            return 1;
        }
    }

    static class SharedWithLimit {
        @DistributedLock(name = "a", shared = true, limit = 2)
        public void work() {}
    }

    static Stream<Arguments> mistakes() {
        return Stream.of(
                Arguments.of(Private.class, "private, final or static"),
                Arguments.of(Final.class, "private, final or static"),
                Arguments.of(Static.class, "private, final or static"),
                Arguments.of(ReturnsFuture.class, "would end before the work"),
                Arguments.of(ReturnsMono.class, "would end before the work"),
                Arguments.of(ReturnsStream.class, "would end before the work"),
                Arguments.of(AtStart.class, "without the proxy"),
                Arguments.of(NoHash.class, "write #{#order.id}"),
                Arguments.of(UnknownVariable.class, "#di is not a parameter"),
                Arguments.of(InnerPlus.class, "could hide a null"),
                Arguments.of(NoBraces.class, "#id is plain text"),
                Arguments.of(UnknownProperty.class, "no.such"),
                Arguments.of(BadTime.class, "'soon'"),
                Arguments.of(SkipsWithResult.class, "void or an Optional"),
                Arguments.of(SharedWithLimit.class, "no limit"));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void theErrorNamesTheMethodAndTheMistake(Class<?> bean, String mistake) {
        assertThatThrownBy(() -> new AnnotationConfigApplicationContext(bean, MylockAutoConfiguration.class).close())
                .hasMessageContainingAll(bean.getName() + ".work(", mistake);
    }
}
