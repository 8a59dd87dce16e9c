<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mylock</groupId>
    <artifactId>mylock-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>mylock</artifactId>
  <description>Distributed locks on MySQL or MariaDB, over JDBC</description>

  <properties>
    <maven.compiler.release>8</maven.compiler.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <!-- The same files that `mylock init` installs. -->
      <resource>
        <directory>../../../crates/mylock/sql/mysql</directory>
        <targetPath>dev/mylock/sql</targetPath>
        <excludes>
          <exclude>grants.sql</exclude>
        </excludes>
      </resource>
    </resources>
  </build>
</project>
