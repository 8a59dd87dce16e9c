<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mylock</groupId>
    <artifactId>mylock-spring-tests</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>mylock-boot4-tests</artifactId>

  <properties>
    <boot.version>4.2.0</boot.version>
    <mybatis-starter.version>4.1.0</mybatis-starter.version>
  </properties>
</project>
