<!-- Spark's default list also asks a second repository, and warns dozens of times where that is out of reach. -->
<ivysettings>
  <settings defaultResolver="central"/>
  <resolvers>
    <ibiblio name="central" m2compatible="true"/>
  </resolvers>
</ivysettings>
