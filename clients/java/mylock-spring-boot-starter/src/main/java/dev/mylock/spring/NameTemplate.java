package dev.mylock.spring;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.expression.Expression;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.ParserContext;
import org.springframework.expression.common.CompositeStringExpression;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import org.springframework.util.ObjectUtils;

/** Makes names from a call's arguments. It is parsed once, from the annotation, so an argument is never code. */
final class NameTemplate {
    private final String template;
    private final Expression[] parts;
    private final List<SpelNode> operands = new ArrayList<>();
    /** The position of the argument that each variable stands for. */
    private final Map<String, Integer> variables = new HashMap<>();

    NameTemplate(String template, Method method) {
        Assert.hasLength(template, "a name is empty");
        this.template = template;
        String[] parameters = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; i < method.getParameterCount(); i++) {
            variables.putIfAbsent("p" + i, i);
            variables.putIfAbsent("a" + i, i);
            if (parameters != null) {
                variables.put(parameters[i], i);
            }
        }
        Expression whole = new SpelExpressionParser().parseExpression(template, ParserContext.TEMPLATE_EXPRESSION);
        parts = whole instanceof CompositeStringExpression many ? many.getExpressions() : new Expression[] {whole};
        for (Expression part : parts) {
            if (part instanceof SpelExpression spel) {
                check(spel.getAST(), true);
            } else {
                variables
                        .keySet()
                        .forEach(name -> Assert.isTrue(
                                !part.getExpressionString().matches("(?s).*#\\Q" + name + "\\E\\b.*"),
                                "#" + name + " is plain text outside #{...}; write a name like \"order/#{#" + name
                                        + "}\""));
            }
        }
    }

    /** SpEL reads an unknown variable as null, and its + writes a null as "null". */
    private void check(SpelNode node, boolean isOutermost) {
        if (node instanceof VariableReference) {
            String name = node.toStringAST().substring(1);
            Assert.isTrue(
                    name.equals("this") || variables.containsKey(name),
                    "#" + name + " is not a parameter; check its spelling, and compile with -parameters or use #p0");
        }
        boolean isPlus = node instanceof OpPlus;
        Assert.isTrue(
                isOutermost || !isPlus,
                "a + within another expression could hide a null; write a name like \"order/#{#shop}/#{#id}\"");
        for (int i = 0; i < node.getChildCount(); i++) {
            SpelNode child = node.getChild(i);
            if (isPlus && !(child instanceof OpPlus)) {
                operands.add(child);
            }
            check(child, isPlus);
        }
    }

    List<String> names(Object[] arguments) {
        StandardEvaluationContext context = new StandardEvaluationContext();
        variables.forEach((name, position) -> context.setVariable(name, arguments[position]));
        try {
            operands.forEach(it -> text(it.getValue(new ExpressionState(context))));
            List<String> names = List.of("");
            for (Expression part : parts) {
                List<String> longer = new ArrayList<>();
                for (Object key : elements(part.getValue(context))) {
                    names.forEach(start -> longer.add(start + text(key)));
                }
                names = longer;
            }
            return names;
        } catch (ExpressionException | IllegalArgumentException e) {
            throw new IllegalArgumentException("cannot make a name of \"" + template + "\": " + e.getMessage(), e);
        }
    }

    private static Collection<?> elements(Object value) {
        if (value instanceof Collection<?> collection) {
            return collection;
        }
        return ObjectUtils.isArray(value)
                ? Arrays.asList(ObjectUtils.toObjectArray(value))
                : Collections.singleton(value);
    }

    private static String text(Object key) {
        Assert.notNull(key, "a key is null");
        // Object's toString differs between processes, which would each get a lock of their own.
        Assert.isTrue(
                !(key instanceof Collection)
                        && ClassUtils.getMethod(key.getClass(), "toString").getDeclaringClass() != Object.class,
                () -> "a " + key.getClass().getSimpleName() + " has no text that could be a key; use its id");
        return key instanceof Enum<?> constant ? constant.name() : key.toString();
    }
}
