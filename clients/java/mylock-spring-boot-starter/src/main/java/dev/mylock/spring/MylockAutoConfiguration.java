package dev.mylock.spring;

import dev.mylock.Mylock;
import java.util.Optional;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.Advisor;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.Assert;

/** Makes a {@link Mylock} bean, unless the application has its own, and turns {@link DistributedLock} on. */
@AutoConfiguration(
        afterName = {
            "org.springframework.boot.autoconfigure.transaction.TransactionAutoConfiguration",
            "org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration"
        })
@ConditionalOnProperty(name = "mylock.enabled", matchIfMissing = true)
@EnableConfigurationProperties(MylockProperties.class)
@Import({
    MylockAutoConfiguration.Proxies.class,
    Monitoring.Metrics.class,
    Monitoring.Boot3Health.class,
    Monitoring.Boot4Health.class
})
public final class MylockAutoConfiguration {
    MylockAutoConfiguration() {}

    /**
     * It comes after Flyway, which refuses a database that already has tables. It closes as beans are destroyed, which is
     * after web servers and schedulers have stopped.
     */
    @Bean
    @DependsOnDatabaseInitialization
    @ConditionalOnMissingBean
    Mylock mylock(MylockProperties properties, ObjectProvider<DataSource> dataSource) {
        Mylock.Builder builder = Mylock.builder();
        String url = properties.url();
        if (url == null) {
            DataSourceSettings settings = DataSourceSettings.of(dataSource.getIfUnique());
            settings.applyTo(builder);
            url = settings.url();
        }
        Assert.state(
                !url.regionMatches(true, 0, "sqlite:", 0, 7),
                "mylock.url must name a MySQL or MariaDB server. Boot also reads it from MYLOCK_URL; if that is set"
                        + " for the mylock command, unset it for this application");
        Optional.ofNullable(properties.username()).ifPresent(it -> builder.property("user", it));
        Optional.ofNullable(properties.password()).ifPresent(it -> builder.property("password", it));
        Optional.ofNullable(properties.database()).ifPresent(builder::database);
        Optional.ofNullable(properties.ttl()).ifPresent(builder::ttl);
        Optional.ofNullable(properties.holder()).ifPresent(builder::holder);
        if (properties.install()) {
            builder.install(url);
        }
        return builder.connect(url);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockAdvisor mylockLockAdvisor(BeanFactory beans, Environment environment) {
        return new LockAdvisor(beans, environment);
    }

    /** Runs inside the transaction's advice, which by default has the same order but is defined earlier. */
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static Advisor mylockFenceAdvisor() {
        MethodInterceptor advice = invocation -> {
            LockedCall call = LockedCall.innermost();
            Transaction.joinAll(call);
            if (call.tookALock) {
                EarlierReads.readAfresh();
            }
            return invocation.proceed();
        };
        return new DefaultPointcutAdvisor(LockAdvisor.ANNOTATED, advice);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static BeanPreparer mylockBeanPreparer(ConfigurableListableBeanFactory beans, Environment environment) {
        return new BeanPreparer(beans, environment);
    }

    /** Without this, spring.aop.auto=false would leave methods unlocked. */
    static final class Proxies implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }
}
